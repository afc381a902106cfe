#include "analysis/task_times.h"

#include "base/clock.h"

/* A server's window may hold a million tasks, so each has one word: its kind, and above that its
 * time in microseconds, which lasts for twelve days. */
enum { KIND_BITS = 24, MOST_KINDS = 1 << KIND_BITS, SPARE_ITEMS = 1024 };

static uint64_t task_key(int32_t pid, TaskId task)
{
    return hash_word((uint64_t)pid, task);
}

int64_t task_times_running_ns(const TaskTimes *times, int32_t pid, TaskId task, uint32_t *kind)
{
    const uint64_t *word = map_find(&times->tasks, task_key(pid, task));
    if (!word)
        return 0;
    *kind = (uint32_t)(*word % MOST_KINDS);
    return (int64_t)(*word >> KIND_BITS) * NS_PER_US;
}

static LoopTimes *loop_of(TaskTimes *times, int32_t pid, ThreadId tid)
{
    uint64_t *known = map_slot(&times->loop_of, hash_word((uint64_t)pid, tid));
    if (!*known) {
        vec_push(&times->loops, (LoopTimes){.pid = pid, .tid = tid});
        *known = times->loops.count;
    }
    return &times->loops.items[*known - 1];
}

static uint64_t kind_of(TaskTimes *times, int32_t pid, const Samples *samples)
{
    Likeness *likeness = &times->likeness;
    ThreadId tid = samples->thread->tid;
    FunctionId coroutine = likeness_coroutine(likeness, samples->stack, samples->task_depth);
    uint64_t key =
        hash_word((uint64_t)pid, likeness_key(likeness, tid, coroutine, samples->task_name));
    uint64_t *known = map_slot(&times->kind_of, key);
    if (!*known) {
        uint32_t name = buffer_pool_text(&times->names, buffer_text(&likeness->name));
        vec_push(
            &times->kinds,
            (KindTimes){.key = key, .pid = pid, .tid = tid, .coroutine = coroutine, .name = name});
        *known = times->kinds.count;
    }
    return MIN(*known, MOST_KINDS) - 1;
}

/* A task that is renamed stays of the kind that it was first seen as. */
static void count_task(TaskTimes *times, int32_t pid, const Samples *samples, int sign)
{
    int64_t weight_us = sign * (samples->weight_ns / NS_PER_US);
    if (weight_us == 0)
        return;
    uint64_t key = task_key(pid, samples->task);
    uint64_t *word = map_slot(&times->tasks, key);
    if (!*word) {
        *word = kind_of(times, pid, samples);
        times->kinds.items[*word].task_count++;
    }
    KindTimes *kind = &times->kinds.items[*word % MOST_KINDS];
    kind->running_ns += weight_us * NS_PER_US;
    if (sign > 0) {
        kind->stack = samples->stack;
        kind->task_depth = samples->task_depth;
    }
    *word += (uint64_t)weight_us << KIND_BITS;
    if (*word < MOST_KINDS) {
        kind->task_count--;
        map_remove(&times->tasks, key);
    }
}

static bool has_a_loop(const Segment *segment)
{
    for (size_t at = 0; at < segment->runs.count; at++)
        if (segment->runs.items[at].states & (STATE_IN_LOOP | STATE_LOOP_BUSY))
            return true;
    return segment->tasks.count > 0;
}

static void count_slice(void *context, const Slice *slice, int sign)
{
    if (!has_a_loop(slice->segment))
        return;
    TaskTimes *times = context;
    int32_t pid = slice->segment->process.pid;
    LoopTimes *loop = NULL;
    slice_enter(slice, times->lens);
    for (Samples samples; lens_next(times->lens, &samples);) {
        bool busy = samples.task || samples.states & STATE_LOOP_BUSY;
        if (!busy && !(samples.states & STATE_IN_LOOP))
            continue;
        if (!loop || loop->tid != samples.thread->tid)
            loop = loop_of(times, pid, samples.thread->tid);
        int64_t weight_ns = sign * samples.weight_ns;
        loop->loop_ns += weight_ns;
        loop->busy_ns += busy ? weight_ns : 0;
        loop->callback_ns += busy && !samples.task ? weight_ns : 0;
        if (samples.task && mode_accepts(times->window.options.mode, samples.states))
            count_task(times, pid, &samples, sign);
    }
}

static bool is_mostly_unused(const TaskTimes *times)
{
    size_t used = 0;
    for (size_t at = 0; at < times->kinds.count; at++)
        used += times->kinds.items[at].task_count > 0;
    for (size_t at = 0; at < times->loops.count; at++)
        used += times->loops.items[at].loop_ns > 0;
    return times->kinds.count + times->loops.count > 2 * used + SPARE_ITEMS;
}

void task_times_update(TaskTimes *times, const Snapshot *snapshot, const LensOptions *options)
{
    LensOptions plain = options_for_threads(options);
    LensOptions counted = plain; /* a loop's time is all of it, so the lens lets everything by */
    counted.mode = options->mode;
    if (window_is_stale(&times->window, snapshot, &counted) || is_mostly_unused(times)) {
        task_times_done(times);
        times->lens = lens_new(snapshot->symbols, &plain);
        times->likeness.symbols = snapshot->symbols;
    }
    window_move(&times->window, snapshot, &counted, count_slice, times);
}

void task_times_done(TaskTimes *times)
{
    vec_done(&times->loops);
    vec_done(&times->kinds);
    vec_done(&times->names);
    likeness_done(&times->likeness);
    window_done(&times->window);
    lens_free(times->lens);
    map_done(&times->loop_of);
    map_done(&times->kind_of);
    map_done(&times->tasks);
    *times = (TaskTimes){0};
}
