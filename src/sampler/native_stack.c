#include "sampler/native_stack.h"

#include "base/map.h"
#include "cpython/eval_calls.h"
#include "native/namer.h"

enum { MERGED_STACKS = 4096 };

void native_decoder_done(NativeDecoder *decoder)
{
    unwinder_free(decoder->unwinder);
    vec_done(&decoder->calls);
    vec_done(&decoder->call_ends);
    vec_done(&decoder->python);
    free(decoder->merged);
    symbols_free(decoder->merged_symbols);
}

/* Lists the calls of the eval loop, and for each the depth of the Python stack at its end. */
static void list_calls(NativeDecoder *decoder, const Symbols *symbols, const ThreadStack *python)
{
    decoder->calls.count = decoder->call_ends.count = 0;
    bool leaf_is_visible = python && thread_stack_shows_leaf(python);
    for (size_t at = 0; python && at < python->chain.count;) {
        Address entry;
        size_t first = at;
        at = eval_call_end(&decoder->runtime->layout, &python->chain, at, &entry);
        /* 3.11 links a frame just before it notes that C has called it. */
        bool may_be_next_call = at == python->chain.count && at - first > 1 && !leaf_is_visible;
        vec_push(&decoder->calls,
                 (EvalCall){entry, python->chain.items[at - 1 - may_be_next_call].address});
        if (symbols)
            vec_push(&decoder->call_ends,
                     symbols_stack(symbols, python->levels.items[at - 1].stack)->depth);
    }
}

void native_decode(NativeDecoder *decoder, const NativeState *state, Memory *memory,
                   const ThreadStack *python, NativeStack *stack)
{
    if (!decoder->unwinder)
        decoder->unwinder = unwinder_new(decoder->binaries, decoder->process, decoder->memory,
                                         decoder->runtime->address);
    stack->is_read = true;
    stack->frames.count = 0;
    stack->has_registers = state->known && (!python || python->ends == CHAIN_WHOLE);
    stack->flaws = stack->has_registers ? 0 : FLAW(NO_REGISTERS);
    if (!stack->has_registers)
        return;
    list_calls(decoder, NULL, python);
    uint64_t openings = unwinder_openings(decoder->unwinder);
    if (!unwinder_unwind(decoder->unwinder, state, memory, decoder->calls.items,
                         decoder->calls.count, &stack->frames))
        stack->flaws = FLAW(BROKEN_UNWIND);
    stack->met_new_code = unwinder_openings(decoder->unwinder) != openings;
    stack->history.stack_end = unwinder_stack_end(decoder->unwinder);
}

/* How many frames of the Python stack lie beneath a native frame. */
static size_t position_of(const NativeDecoder *decoder, const NativeFrame *frame,
                          const Merge *merge)
{
    uint32_t position =
        frame->calls_beneath ? decoder->call_ends.items[frame->calls_beneath - 1] : 0;
    return MIN(position + (merge->gc_position <= position), decoder->python.count);
}

static StackId push(NativeDecoder *decoder, StackId parent, const Binary *binary, uint32_t key)
{
    uint32_t number = binary ? 1 + binary->number : 0;
    MergedStack *known = &decoder->merged[hash_word(number, pair_key(parent, key)) % MERGED_STACKS];
    if (known->stack && known->parent == parent && known->binary == number && known->key == key)
        return known->stack;
    Symbols *symbols = decoder->merged_symbols;
    FrameId frame = binary ? unnamed_frame(symbols, binary, key) : key;
    *known = (MergedStack){parent, symbols_intern_stack(symbols, parent, frame), number, key};
    return known->stack;
}

void native_merge(NativeDecoder *decoder, Symbols *symbols, const NativeStack *native, Merge *merge)
{
    if (symbols != decoder->merged_symbols) {
        symbols_free(decoder->merged_symbols);
        decoder->merged_symbols = symbols_retain(symbols);
        free(decoder->merged);
        decoder->merged = alloc_zeroed(MERGED_STACKS, sizeof *decoder->merged);
    }
    list_calls(decoder, symbols, merge->python);
    symbols_unwind(symbols, merge->stack, &decoder->python);
    const NativeFrame *frame = native->frames.items;
    const NativeFrame *end = frame + native->frames.count;
    while (merge->without_leaf && end > frame && end[-1].calls_beneath == decoder->calls.count)
        end--;
    /* Beneath the place where the unwind ended, the markers are all that is known. */
    size_t unwound_from = frame < end && !frame->binary ? position_of(decoder, frame, merge) : 0;
    StackId stack = 0;
    uint32_t depth = merge->depth;
    for (size_t at = 0;; at++) {
        for (; frame < end && position_of(decoder, frame, merge) <= at; frame++)
            stack = push(decoder, stack, frame->binary,
                         frame->binary ? frame->offset
                                       : symbols_intern_marker(symbols, FRAME_UNREADABLE,
                                                               "<unknown native frames>"));
        if (at == depth)
            merge->depth = symbols_stack(symbols, stack)->depth;
        if (at == decoder->python.count)
            break;
        FrameId python = decoder->python.items[at];
        if (at < unwound_from || symbols_function_of(symbols, python)->kind != FRAME_NATIVE)
            stack = push(decoder, stack, NULL, python);
    }
    merge->stack = stack;
}
