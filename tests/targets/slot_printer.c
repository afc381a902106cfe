/* Usage: slot_printer MINOR. For each code object on standard input, which is two sizes, bytecode
 * and handlers, prints how many of its calls have a known callable, and the highest slot. */
#include <stdio.h>

#include "cpython/call_slots.h"

static bool read_bytes(Buffer *buffer, uint32_t size_bytes)
{
    vec_reserve(buffer, size_bytes);
    buffer->count = size_bytes;
    return fread(buffer->items, 1, size_bytes, stdin) == size_bytes;
}

int main(int argc, char **argv)
{
    StackEffects effects;
    stack_effects_init(&effects, argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0);
    Buffer bytecode = {0};
    Buffer handlers = {0};
    for (uint32_t sizes[2]; fread(sizes, sizeof sizes, 1, stdin) &&
                            read_bytes(&bytecode, sizes[0]) && read_bytes(&handlers, sizes[1]);) {
        CodeUnit *units = alloc_zeroed(bytecode.count / 2, sizeof *units);
        call_slots_find(&effects, &bytecode, &handlers, units);
        unsigned known = 0;
        unsigned highest = 0;
        for (size_t at = 0; at < bytecode.count / 2; at++) {
            known += units[at].callable != 0;
            highest = MAX(highest, units[at].callable);
        }
        printf("%u %u\n", known, highest);
        free(units);
    }
    vec_done(&bytecode);
    vec_done(&handlers);
    return 0;
}
