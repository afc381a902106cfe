#include "sampler/decoder.h"

Decoder decoder_make(const Runtime *runtime, Memory *memory, Symbols *symbols, bool native,
                     bool opcodes)
{
    CodeCache *codes = code_cache_new(&runtime->layout, memory, symbols, opcodes);
    return (Decoder){
        .runtime = runtime,
        .codes = codes,
        .stacker = stacker_make(symbols, codes, native),
        .running_reader = running_reader_new(runtime, memory),
        .callees = callee_reader_new(&runtime->layout),
    };
}

void decoder_done(Decoder *decoder)
{
    running_reader_free(decoder->running_reader);
    callee_reader_free(decoder->callees);
    native_decoder_done(&decoder->native);
    code_cache_free(decoder->codes);
}

/* The JIT keeps a frame's position and stack in registers. */
static StringId read_callee(Decoder *decoder, Memory *memory, const ThreadStack *stack)
{
    if (stack->ends != CHAIN_WHOLE || stack->leaf_is_compiled || !thread_stack_shows_leaf(stack))
        return 0;
    return callee_read(decoder->callees, memory, decoder->stacker.symbols, vec_last(&stack->chain),
                       vec_last(&stack->visible));
}

bool decoder_decode(Decoder *decoder, const Observation *observation, ThreadReading *reading)
{
    Memory *memory = observation->memory;
    ThreadStack *stack = &reading->stack;
    reading->state = observation->state;
    reading->presence = observation->presence;
    reading->accounts = observation->accounts;
    ChainEnds ends = observation->ends;
    if (!running_add_callers(decoder->running_reader, memory, decoder->task_hints,
                             reading->state.entry.address, observation->python))
        ends = CHAIN_LACKS_ROOT;
    bool moved = thread_stack_update(stack, &decoder->stacker, memory, observation->python, ends);
    reading->has_exception = !thread_stack_leaf_is(stack, ROLE_POOL_WORKER) &&
                             thread_has_exception(decoder->runtime, memory, &reading->state);
    reading->callee = observation->native.known ? 0 : read_callee(decoder, memory, stack);
    bool had_no_loop =
        !decoder->task_hints && !reading->running.states && !reading->running.needs_survey;
    if (!had_no_loop || observation->ends != CHAIN_WHOLE || !stack->kept_callers)
        running_read(decoder->running_reader, memory, decoder->task_hints,
                     reading->state.entry.address, &stack->visible, &reading->running);
    return moved;
}
