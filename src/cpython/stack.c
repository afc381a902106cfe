#include "cpython/stack.h"

/* What failed to be read is never carried over to the next tick. */
static const Flaws PASSING_FLAWS =
    FLAW(UNREADABLE_FRAME) | FLAW(UNKNOWN_FUNCTION) | FLAW(UNKNOWN_FILE) | FLAW(UNKNOWN_LINE);

Stacker stacker_make(Symbols *symbols, CodeCache *codes, bool native)
{
    return (Stacker){
        .symbols = symbols,
        .codes = codes,
        .native = native,
        .gc = symbols_intern_marker(symbols, FRAME_GC, NULL),
        .native_marker = symbols_intern_marker(symbols, FRAME_NATIVE, NULL),
        .unreadable = symbols_intern_marker(symbols, FRAME_UNREADABLE, NULL),
    };
}

void stacker_set_symbols(Stacker *stacker, Symbols *symbols)
{
    code_cache_set_symbols(stacker->codes, symbols);
    *stacker = stacker_make(symbols, stacker->codes, stacker->native);
}

void thread_stack_forget_ids(ThreadStack *stack)
{
    stack->code_epoch = UINT64_MAX;
    stack->code_generation = stack->standing_count = 0;
    stack->visible.count = stack->positions.count = 0;
    stack->stack = 0;
}

void thread_stack_done(ThreadStack *stack)
{
    vec_done(&stack->chain);
    vec_done(&stack->levels);
    vec_done(&stack->visible);
    vec_done(&stack->positions);
}

static void push_marker(const Stacker *stacker, Level *level, FrameId marker)
{
    if (symbols_stack(stacker->symbols, level->stack)->frame != marker)
        level->stack = symbols_intern_stack(stacker->symbols, level->stack, marker);
}

static void push_unreadable(const Stacker *stacker, Level *level)
{
    push_marker(stacker, level, stacker->unreadable);
    level->flaws |= FLAW(UNREADABLE_FRAME);
}

/* Code that was loaded after its frame was copied is that frame's own if the call still lasts. All
 * the chain's code is loaded first, so that one look at the frames will do. */
static bool still_stands(ThreadStack *stack, const Stacker *stacker, Memory *memory, size_t index)
{
    const FrameChain *chain = &stack->chain;
    if (stack->standing_count == SIZE_MAX) {
        LiveFrame live;
        for (size_t at = index + 1; at < chain->count; at++)
            code_cache_resolve(stacker->codes, memory, &chain->items[at], &live);
        stack->standing_count =
            code_cache_count_standing(stacker->codes, chain->items, chain->count);
    }
    return index < stack->standing_count;
}

static void push_frame(ThreadStack *stack, const Stacker *stacker, Memory *memory, size_t index,
                       Level *level)
{
    const RawFrame *raw = &stack->chain.items[index];
    LiveFrame live;
    if (raw->owner == OWNER_ENTRY)
        return;
    if (!code_cache_resolve(stacker->codes, memory, raw, &live)) {
        push_unreadable(stacker, level);
        return;
    }
    if (live.is_doubtful && !still_stands(stack, stacker, memory, index)) {
        stack->met_new_code = true;
        push_unreadable(stacker, level);
        return;
    }
    bool is_compiled = stack->leaf_is_compiled && index + 1 == stack->chain.count;
    if (is_compiled ? live.is_shim : live.hidden)
        return;
    if (is_compiled)
        live.frame = symbols_intern_line(stacker->symbols, live.function, NO_LINE);
    if (stacker->native && index && (raw->entered_from_c || raw[-1].owner == OWNER_ENTRY))
        push_marker(stacker, level, stacker->native_marker);
    vec_push(&stack->visible, live);
    vec_push(&stack->positions, symbols_stack(stacker->symbols, level->stack)->depth);
    level->stack = symbols_intern_stack(stacker->symbols, level->stack, live.frame);
    level->visible_count++;
    level->flaws |= live.flaws;
}

static size_t count_python_frames(const FrameChain *chain)
{
    size_t count = 0;
    for (size_t at = 0; at < chain->count; at++)
        count += chain->items[at].owner != OWNER_ENTRY;
    return count;
}

/* Pushes the frames from `first` on. Past the limit, a marker stands for those in the middle. */
static void push_frames(ThreadStack *stack, const Stacker *stacker, Memory *memory, size_t first,
                        size_t omitted, Level *level)
{
    size_t left_out = 0;
    for (size_t at = first; at < stack->chain.count; at++) {
        if (left_out == omitted || level->visible_count < STACK_LIMIT / 2) {
            push_frame(stack, stacker, memory, at, level);
        } else if (stack->chain.items[at].owner != OWNER_ENTRY && ++left_out == omitted) {
            push_marker(stacker, level, symbols_intern_omitted(stacker->symbols, omitted));
        }
        if (left_out)
            level->flaws |= FLAW(TRUNCATED_STACK);
        vec_push(&stack->levels, *level);
    }
}

/* While no code has been freed, the frames that have not changed need no check. */
static uint64_t check_code(ThreadStack *stack, CodeCache *codes, Memory *memory, FrameChain *chain,
                           size_t unchanged)
{
    vec_reserve(chain, 1);
    uint64_t generation = code_cache_generation(codes);
    size_t first = generation && generation == stack->code_generation ? unchanged : 0;
    stack->code_generation = generation;
    return code_cache_check(codes, memory, chain->items + first, chain->count - first);
}

bool thread_stack_update(ThreadStack *stack, const Stacker *stacker, Memory *memory,
                         FrameChain *chain, ChainEnds ends)
{
    size_t kept = chain->unchanged = chain_count_common(chain, &stack->chain);
    bool differs = kept != chain->count || kept != stack->chain.count || ends != stack->ends;
    stack->kept_callers = chain_keeps_callers(chain, &stack->chain);
    uint64_t epoch = check_code(stack, stacker->codes, memory, chain, kept);
    if (epoch != stack->code_epoch || ends == CHAIN_LACKS_ROOT || stack->ends == CHAIN_LACKS_ROOT)
        kept = 0;
    bool is_compiled =
        ends != CHAIN_LACKS_LEAF && code_cache_leaf_is_compiled(stacker->codes, chain);
    if (kept && ((is_compiled && kept == chain->count) ||
                 (stack->leaf_is_compiled && kept == stack->chain.count)))
        kept--;
    differs = differs || is_compiled; /* it runs, though its position may not show it */
    size_t python_frames = chain->count > STACK_LIMIT ? count_python_frames(chain) : 0;
    size_t omitted = python_frames > STACK_LIMIT ? python_frames - STACK_LIMIT : 0;
    while (kept && (stack->levels.items[kept - 1].flaws & (PASSING_FLAWS | FLAW(TRUNCATED_STACK)) ||
                    (omitted && stack->levels.items[kept - 1].visible_count > STACK_LIMIT / 2)))
        kept--;

    FrameChain old = stack->chain;
    stack->chain = *chain;
    *chain = old;
    stack->ends = ends;
    stack->code_epoch = epoch;
    stack->leaf_is_compiled = is_compiled;
    stack->met_new_code = false;
    stack->standing_count = SIZE_MAX;
    Level level = kept ? stack->levels.items[kept - 1] : (Level){0};
    stack->levels.count = kept;
    stack->visible.count = stack->positions.count = level.visible_count;

    if (ends == CHAIN_LACKS_ROOT)
        push_unreadable(stacker, &level);
    push_frames(stack, stacker, memory, kept, omitted, &level);
    stack->met_new_code |= !is_compiled && code_cache_loaded_compiled(stacker->codes);
    if (ends == CHAIN_LACKS_LEAF)
        push_unreadable(stacker, &level);
    if (symbols_leaf_kind(stacker->symbols, level.stack) == FRAME_TABLE_FULL)
        level.flaws |= FLAW(SYMBOLS_FULL);
    stack->stack = level.stack;
    stack->flaws = level.flaws;
    return differs;
}

bool thread_stack_needs_rereading(const ThreadStack *stack)
{
    return stack->flaws & PASSING_FLAWS;
}

StackId thread_stack_with_gc(const ThreadStack *stack, const Stacker *stacker, size_t visible_count)
{
    Symbols *symbols = stacker->symbols;
    if (visible_count >= stack->visible.count)
        return symbols_intern_stack(symbols, stack->stack, stacker->gc);
    /* Finalizers and callbacks run on top of the collector. */
    FrameList frames = {0};
    symbols_unwind(symbols, stack->stack, &frames);
    size_t position = visible_count ? stack->positions.items[visible_count - 1] + 1 : 0;
    StackId result = 0;
    for (size_t at = 0; at < frames.count; at++) {
        if (at == position)
            result = symbols_intern_stack(symbols, result, stacker->gc);
        if (at != position || frames.items[at] != stacker->native_marker)
            result = symbols_intern_stack(symbols, result, frames.items[at]);
    }
    vec_done(&frames);
    return result;
}
