#include "model/lens.h"

enum { CACHE_LINE_BYTES = 64, PREFETCH_BYTES = 4096 };

struct Lens {
    LensOptions options;
    Projection projection; /* `to` is NULL while stacks pass through as they are */

    const Segment *segment;
    uint32_t first_tick, end_tick; /* the segment's ticks that are in the window */
    size_t next_run, next_census, next_task;

    /* By census and task of this segment: its stack up to and with its own marker. */
    MAP(uint64_t, StackId) lineages;
    VEC(uint32_t) ancestors;
    const Thread *last_thread;
    Thread absent_thread; /* for tasks whose loop's thread is not in the segment */
    Buffer name;
    OwnCodeReader own_code;
    VEC(FrameId) library_markers; /* by the callee's FunctionId, twice: without and with its name */
};

bool lens_options_match(const LensOptions *left, const LensOptions *right)
{
    return left->mode == right->mode && left->async == right->async &&
           left->hide_gc == right->hide_gc && left->main_thread == right->main_thread &&
           process_keys_equal(left->process, right->process) && left->tid == right->tid &&
           (!left->tid || process_keys_equal(left->tid_owner, right->tid_owner)) &&
           left->fold_tasks == right->fold_tasks && left->own_code == right->own_code &&
           left->own_leaves == right->own_leaves && left->no_idle == right->no_idle &&
           left->name_unread == right->name_unread && left->every_task == right->every_task &&
           left->own_symbols == right->own_symbols;
}

Lens *lens_new(Symbols *symbols, const LensOptions *options)
{
    Lens *lens = alloc_zeroed(1, sizeof *lens);
    lens->options = *options;
    lens->projection.hide_gc = options->hide_gc;
    lens->projection.name_unread = options->name_unread;
    lens->projection.own_code = options->own_code ? &lens->own_code : NULL;
    Symbols *own = NULL;
    if (options->own_symbols)
        own = symbols_new(SYMBOLS_LARGEST_BYTES);
    else if (options->own_code || options->name_unread || options->hide_gc ||
             options->async != ASYNC_OFF)
        own = symbols_new_roomy(2 * symbols_expected_bytes(symbols));
    projection_aim(&lens->projection, symbols, own);
    symbols_free(own);
    return lens;
}

void lens_free(Lens *lens)
{
    if (!lens)
        return;
    projection_done(&lens->projection);
    map_done(&lens->lineages);
    vec_done(&lens->ancestors);
    vec_done(&lens->name);
    own_code_done(&lens->own_code);
    vec_done(&lens->library_markers);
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

Projection lens_renew_symbols(Lens *lens)
{
    Symbols *next = symbols_new(SYMBOLS_LARGEST_BYTES);
    Projection moving = {0};
    projection_aim(&moving, lens->projection.to, next);
    projection_aim(&lens->projection, lens->projection.from, next);
    vec_done(&lens->library_markers);
    symbols_free(next);
    return moving;
}

static FrameId library_marker(Lens *lens, FunctionId callee, bool with_function)
{
    vec_extend(&lens->library_markers, 2 * (size_t)callee + 2);
    FrameId *marker = &lens->library_markers.items[2 * (size_t)callee + with_function];
    if (!*marker) {
        lens->name.count = 0;
        buffer_add_text(&lens->name, "<in ");
        own_code_name_callee(lens->projection.from, callee, with_function, &lens->name);
        buffer_add_text(&lens->name, ">");
        *marker =
            symbols_intern_marker(lens->projection.to, FRAME_LIBRARY, buffer_text(&lens->name));
    }
    return *marker;
}

/* `copy` is what the projection made of `stack` above its first `skipped` frames. */
static StackId mark_library(Lens *lens, StackId copy, StackId stack, uint32_t skipped)
{
    if (!lens->options.own_code)
        return copy;
    const Symbols *symbols = lens->projection.from;
    OwnCode code = own_code_of(&lens->own_code, symbols, stack, skipped);
    FunctionId callee = symbols_frame(symbols, code.callee)->function;
    if (!callee || symbols_function(symbols, callee)->kind != FRAME_PYTHON ||
        (lens->options.own_leaves && code.line))
        return copy;
    return symbols_intern_stack(lens->projection.to, copy,
                                library_marker(lens, callee, code.line != 0));
}

StackId lens_stack(Lens *lens, StackId stack)
{
    if (!lens->projection.to)
        return stack;
    return mark_library(lens, projection_stack(&lens->projection, stack), stack, 0);
}

/* A framework's own threads sleep in ways of their own. With none of the user's code on the stack,
 * only a peer, a lock that is held or a request makes a wait count. */
static bool wait_is_idle(Lens *lens, StackId stack, WaitId id)
{
    const Symbols *symbols = lens->projection.from;
    const Wait *wait = symbols_wait(symbols, id);
    if (wait->flags & WAIT_IDLE)
        return true;
    if (wait->flags & (WAIT_DEADLOCKED | WAIT_STARVED | WAIT_IN_REQUEST) || wait->holder ||
        wait->kind == WAIT_SOCKET || wait->kind == WAIT_FILE || wait->kind == WAIT_FILE_LOCK)
        return false;
    return !own_code_of(&lens->own_code, symbols, stack, 0).line;
}

static bool thread_is_idle(Lens *lens, StackId stack, States states, WaitId wait)
{
    if (states & (STATE_ON_CPU | STATE_WAITS_CPU | STATE_HOLDS_GIL | STATE_WANTS_GIL | STATE_GC |
                  STATE_LOOP_BUSY))
        return false;
    const Symbols *symbols = lens->projection.from;
    if (wait)
        return wait_is_idle(lens, stack, wait);
    return states & STATE_IN_LOOP || own_code_of(&lens->own_code, symbols, stack, 0).looks_idle;
}

/* Outside a request, one that awaits other tasks is their master. */
static bool task_is_idle(Lens *lens, const Task *task)
{
    const Symbols *symbols = lens->projection.from;
    if (task->wait)
        return wait_is_idle(lens, task->stack, task->wait);
    OwnCode code = own_code_of(&lens->own_code, symbols, task->stack, 0);
    return !(task->flags & TASK_DEADLOCKED) &&
           (code.looks_idle || (task->flags & TASK_HAS_CHILD && !code.in_request));
}

static inline bool is_chosen(const LensOptions *options, ProcessKey process, ThreadId tid,
                             bool is_main)
{
    return (!options->tid ||
            (options->tid == tid && process_is_chosen(process, options->tid_owner))) &&
           (!options->main_thread || is_main) && process_is_chosen(process, options->process);
}

bool lens_read_total(Lens *lens, const LifetimeTotal *total, Samples *samples)
{
    const LensOptions *options = &lens->options;
    bool idle = total->is_idle || thread_is_idle(lens, total->stack, total->states, 0);
    if (!mode_accepts(options->mode, total->states) || (options->no_idle && idle) ||
        !is_chosen(options, total->process, total->tid, total->is_main))
        return false;
    *samples = (Samples){.stack = lens_stack(lens, total->stack),
                         .states = total->states,
                         .idle = idle,
                         .count = (uint32_t)MIN(total->count, UINT32_MAX),
                         .weight_ns = total->weight_ns};
    return true;
}

WaitId lens_wait(Lens *lens, WaitId wait)
{
    return wait && lens->projection.to ? projection_wait(&lens->projection, wait) : wait;
}

static bool window_meets(const LensOptions *options, int64_t start_ns, int64_t end_ns)
{
    return (!options->from_ns || end_ns > options->from_ns) &&
           (!options->to_ns || start_ns <= options->to_ns);
}

/* A segment is seldom in the CPU's cache, and asking for its lines together is far quicker. */
static void prefetch(const void *bytes, size_t size_bytes)
{
    for (size_t at = 0; at < MIN(size_bytes, PREFETCH_BYTES); at += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)bytes + at);
}

bool lens_enter(Lens *lens, const Segment *segment)
{
    const LensOptions *options = &lens->options;
    lens->segment = NULL;
    if (!process_is_chosen(segment_process(segment), options->process) ||
        !window_meets(options, segment->start_ns, segment->end_ns))
        return false;
    lens->segment = segment;
    prefetch(segment->threads.items, vec_size_bytes(&segment->threads));
    prefetch(segment->runs.items, vec_size_bytes(&segment->runs));
    prefetch(segment->ticks.items, vec_size_bytes(&segment->ticks));
    if (segment->symbols && segment->symbols != lens->projection.from) {
        projection_aim(&lens->projection, segment->symbols, lens->projection.to);
        own_code_done(&lens->own_code);
        vec_done(&lens->library_markers);
    }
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

static inline bool shows_thread(const Lens *lens, const Thread *thread)
{
    const LensOptions *options = &lens->options;
    return (!options->tid && !options->main_thread) ||
           is_chosen(options, segment_process(lens->segment), thread->tid, thread->is_main);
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

const Thread *event_thread(const Segment *segment, const Event *event)
{
    return find_thread(segment, event->tid);
}

bool event_is_shown(const Segment *segment, const Event *event, const LensOptions *options)
{
    const Thread *thread = options->main_thread ? event_thread(segment, event) : NULL;
    return is_chosen(options, segment_process(segment), event->tid, !thread || thread->is_main) &&
           window_meets(options, event->start_ns, event->start_ns + event->length_ns);
}

bool thread_is_shown(ProcessKey process, ThreadId tid, const LensOptions *options)
{
    ThreadId main_tid = (ThreadId)process.pid;
    return is_chosen(options, process, tid ? tid : main_tid, !tid || tid == main_tid);
}

bool task_is_shown(ProcessKey process, const Task *task, const LensOptions *options)
{
    return thread_is_shown(process, task->tid, options);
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
    const StackId *known = NULL;
    for (; task != NO_INDEX; task = census->tasks.items[task].parent) {
        known = map_find(&lens->lineages, pair_key((uint32_t)number, task));
        if (known)
            break;
        vec_push(&lens->ancestors, task);
    }
    StackId stack = known ? *known : 0;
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
static StackId census_lineage(Lens *lens, const RunningTask *running, int64_t time_ns)
{
    size_t best_number = 0;
    uint32_t best_task = NO_INDEX;
    int64_t best_distance_ns = INT64_MAX;
    for (size_t number = 0; number <= lens->segment->censuses.count; number++) {
        const Census *census = census_numbered(lens->segment, number);
        int64_t distance_ns = census ? llabs(census->tick.time_ns - time_ns) : 0;
        if (!census || distance_ns >= best_distance_ns)
            continue;
        uint32_t task = census_find(census, running->id);
        if (task != NO_INDEX) {
            best_number = number;
            best_task = task;
            best_distance_ns = distance_ns;
        }
    }
    return best_task == NO_INDEX ? push_marker(lens, 0, segment_text(lens->segment, running->name))
                                 : lineage_of(lens, best_number, best_task);
}

/* The stack without its last `count` Python frames, and what lies among and after them. */
static StackId pop_python_frames(const Symbols *symbols, StackId stack, uint32_t count)
{
    while (stack && count) {
        count -= symbols_leaf_kind(symbols, stack) == FRAME_PYTHON;
        stack = symbols_stack(symbols, stack)->parent;
    }
    return stack;
}

/* The callers of an eager task's first step are on the thread's own stack, and need no census. */
static StackId running_lineage(Lens *lens, const Run *run, const RunningTask *task, int64_t time_ns)
{
    const Symbols *symbols = lens->projection.from;
    struct {
        const RunningTask *callee;
        StackId stack;
        uint32_t skipped;
    } calls[TASK_CALLER_LIMIT];
    size_t count = 0;
    StackId beneath = task->caller ? run->stack : 0;
    while (symbols_stack(symbols, beneath)->depth > run->task_depth)
        beneath = symbols_stack(symbols, beneath)->parent;
    for (; task->caller && count < COUNT_OF(calls); task -= task->caller, count++) {
        StackId stack = pop_python_frames(symbols, beneath, task->caller_span.gap);
        while (stack && symbols_leaf_kind(symbols, stack) != FRAME_PYTHON)
            stack = symbols_stack(symbols, stack)->parent;
        beneath = pop_python_frames(symbols, stack, task->caller_span.frames);
        calls[count].callee = task;
        calls[count].stack = stack;
        calls[count].skipped = symbols_stack(symbols, beneath)->depth;
    }
    StackId lineage = census_lineage(lens, task, time_ns);
    while (count--) {
        lineage =
            projection_graft(&lens->projection, lineage, calls[count].stack, calls[count].skipped);
        lineage =
            push_marker(lens, lineage, segment_text(lens->segment, calls[count].callee->name));
    }
    return lineage;
}

static void place_stack(Lens *lens, const Run *run, const RunningTask *task, Samples *samples)
{
    StackId base = 0;
    if (task && lens->options.async != ASYNC_OFF) {
        base = running_lineage(lens, run, task, samples->ticks->time_ns);
        samples->stack = projection_graft(&lens->projection, base, run->stack, run->task_depth);
        samples->stack = mark_library(lens, samples->stack, run->stack, run->task_depth);
    } else if (samples->task && (lens->options.hide_gc || lens->options.own_code)) {
        const Symbols *symbols = lens->projection.from;
        for (base = run->stack; symbols_stack(symbols, base)->depth > run->task_depth;)
            base = symbols_stack(symbols, base)->parent;
        base = projection_stack(&lens->projection, base);
        samples->stack = lens_stack(lens, run->stack);
    } else {
        samples->stack = lens_stack(lens, run->stack);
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
        bool idle =
            run->task == NO_INDEX && thread_is_idle(lens, run->stack, run->states, run->wait);
        if (idle && lens->options.no_idle)
            continue;
        const RunningTask *task = run->task == NO_INDEX ? NULL : &segment->tasks.items[run->task];
        /* Every member is named, which spares clearing it first. */
        *samples = (Samples){
            .thread = thread,
            .thread_name = segment_text(segment, thread->name),
            .task = task ? task->id : 0,
            .task_name = task ? segment_text(segment, task->name) : "",
            .task_runtime = task ? task->runtime : TASKS_ASYNCIO,
            .stack = run->stack,
            .task_depth = task ? run->task_depth : 0,
            .states = run->states,
            .waiting = false,
            .idle = idle,
            .wait = lens_wait(lens, run->wait),
            .wait_since_ns = run->wait ? run_wait_since_ns(segment, run) : 0,
            .run = run,
            .ticks = &segment->ticks.items[first],
            .count = end - first,
            .weight_ns = ticks_weight_ns(&segment->ticks.items[first], end - first),
        };
        if (lens->projection.to)
            place_stack(lens, run, task, samples);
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
    bool in_lineage = lens->options.async == ASYNC_ALL;
    while (lens->next_task < census->tasks.count) {
        uint32_t index = (uint32_t)lens->next_task++;
        const Task *task = &census->tasks.items[index];
        if (task->flags & TASK_RUNNING || (in_lineage && task->flags & TASK_HAS_CHILD))
            continue;
        const Thread *thread = thread_of_task(lens, task);
        bool idle = task_is_idle(lens, task);
        if (!shows_thread(lens, thread) || (idle && lens->options.no_idle))
            continue;
        StackId base = in_lineage ? lineage_of(lens, lens->next_census + 1, index) : 0;
        StackId stack = lens->projection.to
                            ? projection_graft(&lens->projection, base, task->stack, 0)
                            : task->stack;
        *samples = (Samples){
            .thread = thread,
            .thread_name = segment_text(lens->segment, thread->name),
            .task = task->id,
            .task_name = census_name(census, task),
            .stack = mark_library(lens, stack, task->stack, 0),
            .task_depth = base ? symbols_stack(lens->projection.to, base)->depth : 0,
            .states = task->flags & TASK_DEGRADED ? STATE_DEGRADED : 0,
            .task_runtime = task->runtime,
            .wait = lens_wait(lens, task->wait),
            .wait_since_ns = task->wait ? census->tick.time_ns - task->waited_ms * NS_PER_MS : 0,
            .waiting = true,
            .idle = idle,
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
    if ((lens->options.async != ASYNC_ALL && !lens->options.every_task) ||
        lens->options.mode != MODE_WALL)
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
