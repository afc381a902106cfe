#include "analysis/loops.h"

static void count_slice(void *self, const Slice *slice, int sign)
{
    Loops *loops = self;
    LoopRow *loop = NULL;
    for (Samples samples; lens_next(loops->window.lens, &samples);) {
        bool busy = samples.task || samples.states & STATE_LOOP_BUSY;
        if (!busy && !(samples.states & STATE_IN_LOOP))
            continue;
        if (!loop || loop->tid != samples.thread->tid) {
            LoopKey key = {process_key(&slice->segment->process), samples.thread->tid};
            loop = map_slot(&loops->sums, key);
            loop->process = key.process;
            loop->tid = key.tid;
        }
        int64_t weight_ns = sign * samples.weight_ns;
        loop->loop_ns += weight_ns;
        loop->busy_ns += busy ? weight_ns : 0;
        loop->callback_ns += busy && !samples.task ? weight_ns : 0;
    }
}

static int compare_loops(const void *left, const void *right)
{
    const LoopRow *first = left;
    const LoopRow *second = right;
    int order = COMPARE(first->process.pid, second->process.pid);
    if (!order)
        order = COMPARE(first->process.started_wall_ns, second->process.started_wall_ns);
    return order ? order : COMPARE(first->tid, second->tid);
}

static LoopRow *find_row(const Loops *loops, ProcessKey process, ThreadId tid)
{
    LoopRow wanted = {.process = process, .tid = tid ? tid : (ThreadId)process.pid};
    if (loops->rows.count == 0)
        return NULL;
    return bsearch(&wanted, loops->rows.items, loops->rows.count, sizeof wanted, compare_loops);
}

const LoopRow *loops_find(const Loops *loops, ProcessKey process, ThreadId tid)
{
    return find_row(loops, process, tid);
}

static void describe(Loops *loops, const ProcessEnd *end)
{
    ProcessKey process = segment_process(end->newest);
    if (end->ticked && loops->rows.count &&
        tick_enter(end->ticked, end->last_tick, loops->window.lens))
        for (Samples samples; lens_next(loops->window.lens, &samples);) {
            LoopRow *loop = find_row(loops, process, samples.thread->tid);
            if (loop)
                loop->thread_name = samples.thread_name;
        }
    const Census *census = end->census;
    if (!census || !end->present)
        return;
    int64_t age_ns = MAX(loops->window.end_ns - census->tick.time_ns, 0);
    loops->census_age_ns = MAX(loops->census_age_ns, age_ns);
    loops->partial |= census->partial;
    LoopRow *loop = NULL;
    for (size_t at = 0; at < census->tasks.count; at++) {
        const Task *task = &census->tasks.items[at];
        if (!task_is_shown(process, task, &loops->window.options))
            continue;
        if (!loop || loop->tid != task->tid)
            loop = find_row(loops, process, task->tid);
        if (loop)
            loop->task_count++;
        loops->task_count++;
    }
}

static void finish(void *self)
{
    Loops *loops = self;
    loops->rows.count = loops->task_count = 0;
    loops->census_age_ns = -1;
    loops->partial = false;
    for (size_t at = loops->sums.count; at--;) {
        LoopRow row = loops->sums.items[at].value;
        row.thread_name = "";
        if (row.loop_ns > 0)
            vec_push(&loops->rows, row);
        else
            map_remove(&loops->sums, loops->sums.items[at].key);
    }
    vec_sort(&loops->rows, compare_loops);
    for (size_t at = 0; at < loops->window.ends.count; at++)
        describe(loops, &loops->window.ends.items[at]);
}

static void clear(void *self)
{
    Loops *loops = self;
    vec_done(&loops->rows);
    map_done(&loops->sums);
}

const StatisticType LOOPS_STATISTIC = {
    .size_bytes = sizeof(Loops),
    .narrow = options_for_threads,
    .count = count_slice,
    .finish = finish,
    .clear = clear,
};
