#include "native/state.h"

void native_state_set_registers(NativeState *state, const uint64_t words[KERNEL_REGISTER_WORDS])
{
#if defined(__x86_64__)
    static const uint8_t WORD_OF[NATIVE_REGISTERS] = {10, 12, 11, 5, 13, 14, 4, 19, 9,
                                                      8,  7,  6,  3, 2,  1,  0, 16};
    for (size_t number = 0; number < NATIVE_REGISTERS; number++)
        state->registers[number] = words[WORD_OF[number]];
#else
    memcpy(state->registers, words, sizeof state->registers);
#endif
    state->known = ALL_REGISTERS;
}

void native_state_copy_stack(NativeState *state, Memory *memory, Address stack_end, Buffer *copy)
{
    enum { STEP_BYTES = 8 * PAGE_BYTES };
    Address sp = state->registers[NATIVE_SP];
    Address start = sp - NATIVE_RED_ZONE_BYTES;
    size_t wanted_bytes = NATIVE_STACK_LIMIT_BYTES;
    if (stack_end > sp)
        wanted_bytes = MIN(wanted_bytes, stack_end - start);
    vec_reserve(copy, wanted_bytes);

    /* A range for each page, since the stack may end at any of them. */
    size_t copied_bytes = 0;
    size_t skipped_bytes = 0;
    for (bool readable = true; readable && copied_bytes < wanted_bytes;) {
        Range pages[STEP_BYTES / PAGE_BYTES];
        size_t count = 0;
        for (size_t at = copied_bytes; at < wanted_bytes && count < COUNT_OF(pages); count++) {
            size_t size_bytes = MIN(wanted_bytes - at, PAGE_BYTES - (start + at) % PAGE_BYTES);
            pages[count] = (Range){start + at, copy->items + at, size_bytes, false};
            at += size_bytes;
        }
        memory->read(memory, pages, count);
        for (const Range *page = pages; readable && page < pages + count; page++) {
            if (!page->ok && page->address + page->size_bytes <= sp)
                skipped_bytes = page->size_bytes;
            else
                readable = page->ok;
            copied_bytes += readable ? page->size_bytes : 0;
        }
    }
    copy->count = copied_bytes;
    state->stack_address = start + skipped_bytes;
    state->stack_bytes = copied_bytes - skipped_bytes;
    state->stack = (const uint8_t *)copy->items + skipped_bytes;
}
