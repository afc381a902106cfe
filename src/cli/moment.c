#include "cli/moment.h"

#include <string.h>

const StateName STATE_NAMES[STATE_NAME_COUNT] = {
    {STATE_HOLDS_GIL, "holds_gil", "holds the GIL"},
    {STATE_WANTS_GIL, "wants_gil", "waits for the GIL"},
    {STATE_ON_CPU, "on_cpu", "on CPU"},
    {STATE_GC, "gc", "collecting garbage"},
    {STATE_EXCEPTION, "exception", "handling an exception"},
    {STATE_IN_LOOP, "in_loop", "runs an event loop"},
    {STATE_LOOP_BUSY, "loop_busy", "its loop is busy"},
    {STATE_DEGRADED, "degraded", "partly unreadable"},
};

static int compare_threads(const void *left, const void *right)
{
    const Thread *a = ((const ThreadMoment *)left)->thread;
    const Thread *b = ((const ThreadMoment *)right)->thread;
    if (a->is_main != b->is_main)
        return COMPARE(b->is_main, a->is_main);
    return a->tid != b->tid ? COMPARE(a->tid, b->tid) : COMPARE(a->interpreter, b->interpreter);
}

static int compare_processes(const void *left, const void *right)
{
    return COMPARE(((const ProcessMoment *)left)->segment->process.pid,
                   ((const ProcessMoment *)right)->segment->process.pid);
}

static ThreadMoment thread_of(const Segment *segment, const Run *run)
{
    const Thread *thread = &segment->threads.items[run->thread];
    const RunningTask *task = run->task == NO_INDEX ? NULL : &segment->tasks.items[run->task];
    return (ThreadMoment){
        .thread = thread,
        .name = segment_text(segment, thread->name),
        .states = run->states,
        .stack = run->stack,
        .task = task ? task->id : 0,
        .task_name = task ? segment_text(segment, task->name) : "",
        .task_depth = run->task_depth,
    };
}

/* The threads that are alive at the last tick, each with its latest whole stack if it has one. */
static ProcessMoment process_of(const Segment *segment)
{
    ProcessMoment process = {.segment = segment, .census = segment_latest_census(segment)};
    VEC(const Run *) whole = {0}; /* by thread */
    vec_extend(&whole, segment->threads.count);
    for (size_t at = 0; at < segment->runs.count; at++) {
        const Run *run = &segment->runs.items[at];
        if (!(run->states & STATE_DEGRADED))
            whole.items[run->thread] = run;
        const Run *shown = whole.items[run->thread] ? whole.items[run->thread] : run;
        if (run->first_tick + run->tick_count == segment->ticks.count)
            vec_push(&process.threads, thread_of(segment, shown));
    }
    vec_done(&whole);
    vec_sort(&process.threads, compare_threads);
    return process;
}

Moment moment_of(const Snapshot *snapshot)
{
    Moment moment = {.symbols = snapshot->symbols};
    for (size_t at = snapshot->segments.count; at-- > 0;) {
        const Segment *segment = snapshot->segments.items[at];
        bool is_news = segment->ticks.count > 0;
        for (size_t known = 0; known < moment.processes.count; known++)
            is_news &= moment.processes.items[known].segment->process.pid != segment->process.pid;
        if (is_news)
            vec_push(&moment.processes, process_of(segment));
    }
    vec_sort(&moment.processes, compare_processes);
    return moment;
}

void moment_done(Moment *moment)
{
    for (size_t at = 0; at < moment->processes.count; at++)
        vec_done(&moment->processes.items[at].threads);
    vec_done(&moment->processes);
}

const ThreadMoment *moment_runner(const ProcessMoment *process, const Task *task)
{
    for (size_t at = 0; at < process->threads.count; at++)
        if (process->threads.items[at].task == task->id)
            return &process->threads.items[at];
    return NULL;
}

void moment_task_frames(const Moment *moment, const ProcessMoment *process, const Task *task,
                        FrameList *frames)
{
    const ThreadMoment *runner = moment_runner(process, task);
    symbols_unwind(moment->symbols, runner ? runner->stack : task->stack, frames);
    if (runner && runner->task_depth < frames->count) {
        frames->count -= runner->task_depth;
        memmove(frames->items, frames->items + runner->task_depth,
                frames->count * sizeof *frames->items);
    }
}
