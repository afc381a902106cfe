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

static bool has_eval_frames(const Walk *walk, size_t expected)
{
    size_t count = 0;
    for (size_t at = 0; at < walk->steps.count; at++)
        count += walk->steps.items[at].site->is_eval;
    return walk->reached_root && count == expected;
}

/* Whether the frames of the eval loop, but for the newest `skipped`, each hold their call's. */
static bool calls_fit(const Walk *walk, const NativeState *state, size_t skipped)
{
    size_t left = walk->call_count + skipped;
    for (size_t at = 0; left && at < walk->steps.count; at++) {
        const Step *step = &walk->steps.items[at];
        if (step->site->is_eval && --left < walk->call_count &&
            !holds_word(step, state, walk->calls[left].frame))
            return false;
    }
    return true;
}

/* As the eval loop begins or ends, it runs no Python frame, but may hold the one that called. */
static bool newest_eval_is_empty(const Walk *walk, const NativeState *state)
{
    return walk->call_count && !walk->calls->entry && calls_fit(walk, state, 1) &&
           (has_eval_frames(walk, walk->call_count + 1) || !calls_fit(walk, state, 0));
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
    /* Where calls leave nothing on the C stack, each has one frame of the eval loop. */
    bool pair_off = has_eval_frames(walk, walk->call_count);
    bool skips_eval = !pair_off && newest_eval_is_empty(walk, state);
    size_t left = walk->call_count;
    size_t placed = 0;
    bool is_in_doubt = false;
    for (size_t at = 0; at < walk->steps.count; at++) {
        const Step *step = &walk->steps.items[at];
        const EvalCall *call = left ? &walk->calls[left - 1] : NULL;
        bool is_empty = skips_eval && step->site->is_eval;
        skips_eval &= !is_empty;
        if (call && !is_empty && runs_call(step, call, state, pair_off)) {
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
