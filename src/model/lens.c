#include "model/lens.h"

#include "model/projection.h"

struct Lens {
    LensOptions options;
    Projection projection; /* `to` is NULL while stacks pass through as they are */

    const Segment *segment;
    uint32_t first_tick, end_tick; /* the segment's ticks that are in the window */
    size_t next_run, next_census, next_task;

    Map lineages; /* (census, task) of this segment: its stack up to and with its own marker */
    VEC(uint32_t) ancestors;
    const Thread *last_thread;
    Thread absent_thread; /* for tasks whose loop's thread is not in the segment */
    Buffer name;
};

Lens *lens_new(Symbols *symbols, const LensOptions *options)
{
    Lens *lens = alloc_zeroed(1, sizeof *lens);
    lens->options = *options;
    lens->projection.from = symbols;
    lens->projection.hide_gc = options->hide_gc;
    if (options->own_symbols || options->hide_gc || options->async != ASYNC_OFF)
        lens->projection.to = symbols_new(2 * symbols_budget_bytes(symbols));
    return lens;
}

void lens_free(Lens *lens)
{
    if (!lens)
        return;
    symbols_free(lens->projection.to);
    projection_done(&lens->projection);
    map_done(&lens->lineages);
    vec_done(&lens->ancestors);
    vec_done(&lens->name);
    free(lens);
}

const Symbols *lens_symbols(const Lens *lens)
{
    return lens->projection.to ? lens->projection.to : lens->projection.from;
}

void lens_set_window(Lens *lens, int64_t from_ns, int64_t to_ns)
{
    lens->options.from_ns = from_ns;
    lens->options.to_ns = to_ns;
}

StackId lens_stack(Lens *lens, StackId stack)
{
    return lens->projection.to ? projection_stack(&lens->projection, stack) : stack;
}

static bool window_meets(const LensOptions *options, int64_t start_ns, int64_t end_ns)
{
    return (!options->from_ns || end_ns > options->from_ns) &&
           (!options->to_ns || start_ns <= options->to_ns);
}

bool lens_enter(Lens *lens, const Segment *segment)
{
    const LensOptions *options = &lens->options;
    lens->segment = NULL;
    if ((options->pid && options->pid != segment->process.pid) ||
        !window_meets(options, segment->start_ns, segment->end_ns))
        return false;
    lens->segment = segment;
    lens->first_tick =
        options->from_ns ? ticks_until(segment->ticks.items, segment->ticks.count, options->from_ns)
                         : 0;
    lens->end_tick = options->to_ns
                         ? ticks_until(segment->ticks.items, segment->ticks.count, options->to_ns)
                         : (uint32_t)segment->ticks.count;
    lens->next_run = lens->next_census = lens->next_task = 0;
    lens->last_thread = NULL;
    map_clear(&lens->lineages);
    return true;
}

static bool shows_thread(const Lens *lens, const Thread *thread)
{
    return (!lens->options.tid || lens->options.tid == thread->tid) &&
           (!lens->options.main_thread || thread->is_main);
}

static const Thread *find_thread(const Segment *segment, ThreadId tid)
{
    for (size_t at = 0; at < segment->threads.count; at++) {
        const Thread *thread = &segment->threads.items[at];
        if (tid ? thread->tid == tid : thread->is_main)
            return thread;
    }
    return NULL;
}

static StackId push_marker(Lens *lens, StackId base, const char *task_name)
{
    Symbols *symbols = lens->projection.to;
    if (lens->options.fold_tasks)
        task_name = name_without_numbers(task_name, &lens->name);
    return symbols_intern_stack(symbols, base,
                                symbols_intern_marker(symbols, FRAME_TASK, task_name));
}

/* The segment's censuses are numbered from 1; number 0 is the earlier one. */
static const Census *census_numbered(const Segment *segment, size_t number)
{
    return number ? segment->censuses.items[number - 1] : segment->earlier_census;
}

/* From the root task's marker, through each waiter's coroutines, to this task's marker. */
static StackId lineage_of(Lens *lens, size_t number, uint32_t task)
{
    const Census *census = census_numbered(lens->segment, number);
    const uint64_t *known = NULL;
    for (; task != NO_INDEX; task = census->tasks.items[task].parent) {
        known = map_find(&lens->lineages, pair_key((uint32_t)number, task));
        if (known)
            break;
        vec_push(&lens->ancestors, task);
    }
    StackId stack = known ? (StackId)*known : 0;
    while (lens->ancestors.count) {
        if (task != NO_INDEX)
            stack = projection_graft(&lens->projection, stack, census->tasks.items[task].stack, 0);
        task = lens->ancestors.items[--lens->ancestors.count];
        stack = push_marker(lens, stack, census_name(census, &census->tasks.items[task]));
        *map_slot(&lens->lineages, pair_key((uint32_t)number, task)) = stack;
    }
    return stack;
}

/* A running task's waiters come from the nearest census that saw it. One that no census saw is
 * shown as a root. */
static StackId running_lineage(Lens *lens, const Samples *samples)
{
    size_t best_number = 0;
    uint32_t best_task = NO_INDEX;
    int64_t best_distance_ns = INT64_MAX;
    for (size_t number = 0; number <= lens->segment->censuses.count; number++) {
        const Census *census = census_numbered(lens->segment, number);
        int64_t distance_ns = census ? llabs(census->tick.time_ns - samples->ticks->time_ns) : 0;
        if (!census || distance_ns >= best_distance_ns)
            continue;
        uint32_t task = census_find(census, samples->task);
        if (task != NO_INDEX) {
            best_number = number;
            best_task = task;
            best_distance_ns = distance_ns;
        }
    }
    return best_task == NO_INDEX ? push_marker(lens, 0, samples->task_name)
                                 : lineage_of(lens, best_number, best_task);
}

static void place_stack(Lens *lens, const Run *run, Samples *samples)
{
    StackId base = 0;
    if (samples->task && lens->options.async != ASYNC_OFF) {
        base = running_lineage(lens, samples);
        samples->stack = projection_graft(&lens->projection, base, run->stack, run->task_depth);
    } else if (samples->task && lens->options.hide_gc) {
        const Symbols *symbols = lens->projection.from;
        for (base = run->stack; symbols_stack(symbols, base)->depth > run->task_depth;)
            base = symbols_stack(symbols, base)->parent;
        base = lens_stack(lens, base);
        samples->stack = lens_stack(lens, run->stack);
    } else {
        samples->stack = lens_stack(lens, run->stack);
        samples->task_depth = samples->task ? run->task_depth : 0;
        return;
    }
    samples->task_depth = symbols_stack(lens_symbols(lens), base)->depth;
}

static bool next_run(Lens *lens, Samples *samples)
{
    const Segment *segment = lens->segment;
    while (lens->next_run < segment->runs.count) {
        const Run *run = &segment->runs.items[lens->next_run++];
        const Thread *thread = &segment->threads.items[run->thread];
        uint32_t first = MAX(run->first_tick, lens->first_tick);
        uint32_t end = MIN(run->first_tick + run->tick_count, lens->end_tick);
        if (first >= end || !mode_accepts(lens->options.mode, run->states) ||
            !shows_thread(lens, thread))
            continue;
        const RunningTask *task = run->task == NO_INDEX ? NULL : &segment->tasks.items[run->task];
        *samples = (Samples){
            .thread = thread,
            .thread_name = segment_text(segment, thread->name),
            .task = task ? task->id : 0,
            .task_name = task ? segment_text(segment, task->name) : "",
            .states = run->states,
            .ticks = &segment->ticks.items[first],
            .count = end - first,
            .weight_ns = ticks_weight_ns(&segment->ticks.items[first], end - first),
        };
        place_stack(lens, run, samples);
        return true;
    }
    return false;
}

static const Thread *thread_of_task(Lens *lens, const Task *task)
{
    if (!lens->last_thread || lens->last_thread->tid != task->tid)
        lens->last_thread = find_thread(lens->segment, task->tid);
    if (!lens->last_thread) {
        lens->absent_thread.tid = task->tid ? task->tid : (ThreadId)lens->segment->process.pid;
        lens->last_thread = &lens->absent_thread;
    }
    return lens->last_thread;
}

static bool next_waiting_in(Lens *lens, const Census *census, Samples *samples)
{
    while (lens->next_task < census->tasks.count) {
        uint32_t index = (uint32_t)lens->next_task++;
        const Task *task = &census->tasks.items[index];
        if (task->flags & (TASK_RUNNING | TASK_HAS_CHILD))
            continue;
        const Thread *thread = thread_of_task(lens, task);
        if (!shows_thread(lens, thread))
            continue;
        StackId base = lineage_of(lens, lens->next_census + 1, index);
        *samples = (Samples){
            .thread = thread,
            .thread_name = segment_text(lens->segment, thread->name),
            .task = task->id,
            .task_name = census_name(census, task),
            .stack = projection_graft(&lens->projection, base, task->stack, 0),
            .task_depth = symbols_stack(lens->projection.to, base)->depth,
            .states = task->flags & TASK_DEGRADED ? STATE_DEGRADED : 0,
            .waiting = true,
            .ticks = &census->tick,
            .count = 1,
            .weight_ns = census->tick.weight_ns,
        };
        return true;
    }
    return false;
}

static bool next_waiting(Lens *lens, Samples *samples)
{
    if (lens->options.async != ASYNC_ALL || lens->options.mode != MODE_WALL)
        return false;
    for (; lens->next_census < lens->segment->censuses.count; lens->next_census++) {
        const Census *census = lens->segment->censuses.items[lens->next_census];
        if (window_meets(&lens->options, census->tick.time_ns, census->tick.time_ns) &&
            next_waiting_in(lens, census, samples))
            return true;
        lens->next_task = 0;
    }
    return false;
}

bool lens_next(Lens *lens, Samples *samples)
{
    return lens->segment && (next_run(lens, samples) || next_waiting(lens, samples));
}
