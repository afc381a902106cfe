#include "cli/dump/dump.h"

#include <string.h>

const StateName STATE_NAMES[STATE_NAME_COUNT] = {
    {STATE_HOLDS_GIL, "holds_gil", "holds the GIL"},
    {STATE_WANTS_GIL, "wants_gil", "waits for the GIL"},
    {STATE_ON_CPU, "on_cpu", "on CPU"},
    {STATE_WAITS_CPU, "waits_cpu", "waits for a CPU"},
    {STATE_GC, "gc", "collecting garbage"},
    {STATE_EXCEPTION, "exception", "handling an exception"},
    {STATE_IN_LOOP, "in_loop", "runs an event loop"},
    {STATE_LOOP_BUSY, "loop_busy", "its loop is busy"},
    {STATE_DEGRADED, "degraded", "partly unreadable"},
};

static int compare_threads(const void *left, const void *right)
{
    const Thread *a = ((const ThreadDump *)left)->latest.thread;
    const Thread *b = ((const ThreadDump *)right)->latest.thread;
    if (a->is_main != b->is_main)
        return COMPARE(b->is_main, a->is_main);
    return a->tid != b->tid ? COMPARE(a->tid, b->tid) : COMPARE(a->interpreter, b->interpreter);
}

static int compare_processes(const void *left, const void *right)
{
    return COMPARE(((const ProcessDump *)left)->segment->process.pid,
                   ((const ProcessDump *)right)->segment->process.pid);
}

/* Those that are alive at the last tick. */
static void collect_threads(ProcessDump *process, Lens *lens)
{
    const Tick *last = vec_last(&process->segment->ticks);
    MAP(const Thread *, Samples) whole = {0};
    for (Samples samples; lens_next(lens, &samples);) {
        if (!(samples.states & STATE_DEGRADED))
            *map_slot(&whole, samples.thread) = samples;
        if (&samples.ticks[samples.count - 1] != last)
            continue;
        const Samples *known = map_find(&whole, samples.thread);
        ThreadDump thread = {.latest = known ? *known : samples};
        if (thread.latest.wait)
            thread.waited_ns =
                thread.latest.ticks[thread.latest.count - 1].time_ns - thread.latest.wait_since_ns;
        vec_push(&process->threads, thread);
    }
    map_done(&whole);
    vec_sort(&process->threads, compare_threads);
    for (size_t at = 0; at < process->threads.count; at++)
        if (process->threads.items[at].latest.task)
            *map_slot(&process->runners, process->threads.items[at].latest.task) = at;
}

static void collect_tasks(ProcessDump *process, Lens *lens)
{
    const Census *census = segment_latest_census(process->segment);
    process->census = census ? census_copy(census) : NULL;
    for (size_t at = 0; census && at < census->tasks.count; at++) {
        Task *task = &process->census->tasks.items[at];
        task->stack = lens_stack(lens, task->stack);
        task->wait = lens_wait(lens, task->wait);
    }
}

void dump_collect(Dump *dump, const Snapshot *snapshot, const LensOptions *options)
{
    LensOptions shown = {.hide_gc = options->hide_gc, .main_thread = options->main_thread};
    *dump = (Dump){.lens = lens_new(snapshot->symbols, &shown)};
    SET(int32_t) pids = {0};
    for (size_t at = snapshot->segments.count; at-- > 0;) {
        const Segment *segment = snapshot->segments.items[at];
        if (!segment->ticks.count || !map_add(&pids, segment->process.pid) ||
            !lens_enter(dump->lens, segment))
            continue;
        ProcessDump process = {
            .segment = segment,
            .heap = snapshot_inventory(snapshot, &segment->process, INVENTORY_HEAP),
        };
        collect_threads(&process, dump->lens);
        collect_tasks(&process, dump->lens);
        vec_push(&dump->processes, process);
    }
    map_done(&pids);
    vec_sort(&dump->processes, compare_processes);
    dump->symbols = lens_symbols(dump->lens);
    findings_update(&dump->findings, snapshot, &(LensOptions){0});
}

void dump_done(Dump *dump)
{
    for (size_t at = 0; at < dump->processes.count; at++) {
        ProcessDump *process = &dump->processes.items[at];
        vec_done(&process->threads);
        census_release(process->census);
        map_done(&process->runners);
        locals_done(&process->locals);
        map_done(&process->task_locals);
        map_done(&process->own_locals);
    }
    vec_done(&dump->processes);
    findings_done(&dump->findings);
    lens_free(dump->lens);
}

void dump_index_locals(ProcessDump *process)
{
    for (size_t at = 0; at < process->locals.stacks.count; at++) {
        const StackLocals *stack = &process->locals.stacks.items[at];
        if (stack->task)
            *map_slot(&process->task_locals, stack->task) = at;
        else
            *map_slot(&process->own_locals, pair_key(stack->interpreter, (uint32_t)stack->tid)) =
                at;
    }
}

const ThreadDump *dump_runner(const ProcessDump *process, const Task *task)
{
    const size_t *index = map_find(&process->runners, task->id);
    return index ? &process->threads.items[*index] : NULL;
}

static bool is_same_function(const DumpStack *stack, FrameId sampled, const Symbols *symbols,
                             FrameId read)
{
    const Function *left = symbols_function_of(stack->symbols, sampled);
    const Function *right = symbols_function_of(symbols, read);
    return left->first_line == right->first_line &&
           !strcmp(symbols_string(stack->symbols, left->name),
                   symbols_string(symbols, right->name)) &&
           !strcmp(symbols_string(stack->symbols, left->file),
                   symbols_string(symbols, right->file));
}

/* Gives each Python frame its locals, for as long as the two readings agree. Returns whether they
 * do throughout. */
static bool match_locals(DumpStack *stack, const Symbols *symbols)
{
    const StackLocals *locals = stack->locals;
    size_t matched = 0;
    for (size_t at = 0; at < stack->frames.count; at++) {
        DumpFrame *frame = &stack->frames.items[at];
        FrameKind kind = symbols_function_of(stack->symbols, frame->id)->kind;
        if (kind == FRAME_GC || kind == FRAME_NATIVE || kind == FRAME_COMPILED)
            continue;
        const FrameLocals *read =
            matched < locals->frames.count ? &locals->frames.items[matched] : 0;
        if (!read || !is_same_function(stack, frame->id, symbols, read->frame) ||
            symbols_frame(stack->symbols, frame->id)->line !=
                symbols_frame(symbols, read->frame)->line)
            return false;
        frame->locals = read;
        matched++;
    }
    return matched == locals->frames.count;
}

static void fill_stack(const Dump *dump, const ProcessDump *process, StackId id,
                       const size_t *locals_index, bool may_replace, DumpStack *stack)
{
    stack->symbols = dump->symbols;
    stack->frames.count = 0;
    symbols_unwind(dump->symbols, id, &stack->scratch);
    for (size_t at = 0; at < stack->scratch.count; at++)
        vec_push(&stack->frames, (DumpFrame){.id = stack->scratch.items[at]});
    const StackLocals *locals = locals_index ? &process->locals.stacks.items[*locals_index] : NULL;
    stack->locals = locals;
    stack->lacks_locals =
        process->locals.symbols && id && !(locals && match_locals(stack, process->locals.symbols));
    if (!stack->lacks_locals || !locals || !locals->is_whole || !may_replace)
        return;
    stack->symbols = process->locals.symbols;
    stack->lacks_locals = false;
    stack->frames.count = 0;
    for (size_t at = 0; at < locals->frames.count; at++)
        vec_push(&stack->frames,
                 (DumpFrame){locals->frames.items[at].frame, &locals->frames.items[at]});
}

static const size_t *locals_of(const ProcessDump *process, const ThreadDump *thread)
{
    const Thread *own = thread->latest.thread;
    return map_find(&process->own_locals, pair_key(own->interpreter, (uint32_t)own->tid));
}

void dump_thread_stack(const Dump *dump, const ProcessDump *process, const ThreadDump *thread,
                       DumpStack *stack)
{
    fill_stack(dump, process, thread->latest.stack, locals_of(process, thread), true, stack);
}

void dump_task_stack(const Dump *dump, const ProcessDump *process, const Task *task,
                     DumpStack *stack)
{
    const ThreadDump *runner = dump_runner(process, task);
    if (!runner) {
        fill_stack(dump, process, task->stack, map_find(&process->task_locals, task->id), true,
                   stack);
        return;
    }
    /* By now the thread may run another task, whose frames must not pass for this one's. */
    fill_stack(dump, process, runner->latest.stack, locals_of(process, runner), false, stack);
    size_t depth = runner->latest.task_depth;
    if (depth < stack->frames.count) {
        stack->frames.count -= depth;
        memmove(stack->frames.items, stack->frames.items + depth,
                stack->frames.count * sizeof *stack->frames.items);
    }
}

void dump_stack_done(DumpStack *stack)
{
    vec_done(&stack->frames);
    vec_done(&stack->scratch);
}
