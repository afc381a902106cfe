#include "cpython/stack.h"

#include <stdio.h>

enum { ALWAYS_CHECKED = 2, FULL_CHECK_EVERY = 16 };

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
    if (live.hidden)
        return;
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
            char name[64];
            snprintf(name, sizeof name, "<%zu frames omitted>", omitted);
            push_marker(stacker, level,
                        symbols_intern_marker(stacker->symbols, FRAME_OMITTED, name));
        }
        if (left_out)
            level->flaws |= FLAW(TRUNCATED_STACK);
        vec_push(&stack->levels, *level);
    }
}

/* Checking costs a range for each function, so settled code is checked less often where its frame
 * has not changed and lies well beneath the leaf. */
static uint64_t check_code(ThreadStack *stack, CodeCache *codes, Memory *memory, FrameChain *chain,
                           size_t unchanged)
{
    vec_reserve(chain, 1);
    uint64_t generation = code_cache_generation(codes);
    if (generation && generation == stack->code_generation)
        return code_cache_check(codes, memory, chain->items + unchanged, chain->count - unchanged);
    stack->settled_count = MIN(stack->settled_count, unchanged);
    size_t trusted = MIN(stack->settled_count, chain->count - MIN(chain->count, ALWAYS_CHECKED));
    if (generation || ++stack->checks % FULL_CHECK_EVERY == 0)
        trusted = 0;
    uint64_t epoch =
        code_cache_check(codes, memory, chain->items + trusted, chain->count - trusted);
    if (!trusted && !generation)
        stack->settled_count = code_cache_count_settled(codes, chain->items, chain->count);
    stack->code_generation = generation;
    return epoch;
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
    Level level = kept ? stack->levels.items[kept - 1] : (Level){0};
    stack->levels.count = kept;
    stack->visible.count = stack->positions.count = level.visible_count;

    if (ends == CHAIN_LACKS_ROOT)
        push_unreadable(stacker, &level);
    push_frames(stack, stacker, memory, kept, omitted, &level);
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
