#include "native/unwinder.h"

#include "native/walk.h"

struct Unwinder {
    Walk walk;
};

Unwinder *unwinder_new(Binaries *binaries, const Process *process, Memory *memory,
                       Address interpreter)
{
    Unwinder *unwinder = alloc_zeroed(1, sizeof *unwinder);
    unwinder->walk.map = code_map_new(binaries, process, memory, interpreter);
    return unwinder;
}

void unwinder_free(Unwinder *unwinder)
{
    if (!unwinder)
        return;
    code_map_free(unwinder->walk.map);
    vec_done(&unwinder->walk.steps);
    free(unwinder);
}

Address unwinder_stack_end(const Unwinder *unwinder)
{
    return unwinder->walk.reached_root ? vec_last(&unwinder->walk.steps)->sp + 8 : 0;
}

uint64_t unwinder_openings(const Unwinder *unwinder)
{
    return code_map_openings(unwinder->walk.map);
}

bool unwinder_has_seen_unloading(const Unwinder *unwinder)
{
    return code_map_has_seen_unloading(unwinder->walk.map);
}

static bool holds_word(const Step *step, const NativeState *state, uint64_t wanted)
{
    for (size_t at = 0; at < COUNT_OF(step->saved); at++)
        if (step->saved[at] == wanted)
            return true;
    uint64_t word;
    for (Address at = step->sp; at < step->cfa && native_state_word(state, at, &word); at += 8)
        if (word == wanted)
            return true;
    return false;
}

/* Where calls leave nothing on the C stack: whether each has one frame of the eval loop. */
static bool calls_pair_off(const Walk *walk)
{
    size_t count = 0;
    for (size_t at = 0; at < walk->steps.count; at++)
        count += walk->steps.items[at].site->is_eval;
    return walk->reached_root && count == walk->call_count;
}

static bool runs_call(const Step *step, const EvalCall *call, const NativeState *state,
                      bool pair_off)
{
    if (call->entry)
        return step->site->binary && step->site->binary->is_interpreter &&
               step->sp <= call->entry && call->entry < step->cfa;
    return step->site->is_eval && (pair_off || holds_word(step, state, call->frame));
}

/* In a tail-call interpreter each instruction's handler jumps to the next, so the one that runs
 * seems called by the eval loop. That tells it even where it has no name. */
static bool is_eval_loop(const Walk *walk, const Step *step)
{
    return step->site->is_eval || (step->site->binary->is_interpreter && !step->ends_in_gap &&
                                   step != vec_last(&walk->steps) && step[1].site->calls_handlers);
}

static void add_gap(NativeFrames *frames, size_t calls_beneath)
{
    const NativeFrame *last = frames->count ? vec_last(frames) : NULL;
    if (!last || last->binary || last->calls_beneath != calls_beneath)
        vec_push(frames, (NativeFrame){.calls_beneath = (uint32_t)calls_beneath});
}

/* Leaf first. A frame's place is certain once the call beneath it is found, or if the walk ended
 * with nothing to say that it has passed that call. */
static void place_frames(const Walk *walk, const NativeState *state, NativeFrames *frames)
{
    bool pair_off = calls_pair_off(walk);
    size_t left = walk->call_count;
    size_t placed = 0;
    bool is_in_doubt = false;
    for (size_t at = 0; at < walk->steps.count; at++) {
        const Step *step = &walk->steps.items[at];
        const EvalCall *call = left ? &walk->calls[left - 1] : NULL;
        if (call && runs_call(step, call, state, pair_off)) {
            left--;
            placed = frames->count;
            is_in_doubt = false;
            continue;
        }
        /* Beneath its root a greenlet has what is left of another's stack. */
        if (!call && step->site->is_eval && walk->call_count) {
            frames->count = placed;
            return;
        }
        is_in_doubt |= call && (call->entry ? step->sp > call->entry : step->site->is_eval);
        if (step->site->binary && !is_eval_loop(walk, step))
            vec_push(frames, (NativeFrame){step->site->binary, step->site->offset, (uint32_t)left});
        if (step->ends_in_gap)
            add_gap(frames, left);
    }
    if (left && (is_in_doubt || walk->reached_root))
        frames->count = placed;
    if (left || !walk->reached_root)
        add_gap(frames, left);
}

static bool walk_and_confirm(Walk *walk, const NativeState *state, Memory *memory)
{
    code_map_begin(walk->map);
    walk_stack(walk, state);
    return code_map_confirm(walk->map, memory);
}

bool unwinder_unwind(Unwinder *unwinder, const NativeState *state, Memory *memory,
                     const EvalCall *calls, size_t call_count, NativeFrames *frames)
{
    Walk *walk = &unwinder->walk;
    walk->calls = calls;
    walk->call_count = call_count;
    bool is_confirmed = walk_and_confirm(walk, state, memory);
    if ((!is_confirmed || walk->met_unknown_code) && code_map_reload(walk->map))
        is_confirmed = walk_and_confirm(walk, state, memory);

    frames->count = 0;
    if (is_confirmed)
        place_frames(walk, state, frames);
    else
        add_gap(frames, call_count);
    bool is_whole = true;
    for (size_t at = 0; at < frames->count; at++)
        is_whole &= frames->items[at].binary != NULL;
    for (size_t low = 0, high = frames->count; low + 1 < high; low++, high--) {
        NativeFrame frame = frames->items[low];
        frames->items[low] = frames->items[high - 1];
        frames->items[high - 1] = frame;
    }
    return is_whole;
}
