#include "analysis/summary.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"

/* The states that count once at a tick, however many threads are in them. */
enum { ANY_GIL, ANY_WANTED, ANY_GC, ANY_COUNT };
static const States ANY_STATES[ANY_COUNT] = {STATE_HOLDS_GIL, STATE_WANTS_GIL, STATE_GC};

typedef struct {
    int64_t slices;
    int64_t span_ns, elapsed_ns, ticks, samples, degraded_samples;
    int64_t any_ns[ANY_COUNT], idle_ns;
    StateTimes times;
    Counters counters;
} Sum;

typedef struct {
    int32_t change[ANY_COUNT]; /* in the number of threads in the state, at this tick */
} Edge;

struct SummarySums {
    MAP(ProcessKey, Sum) of_process;
    int64_t own_cpu_ns;
    VEC(Edge) edges;
};

static void count_samples(SummarySums *sums, Lens *lens, Sum *sum, const Slice *slice, int sign)
{
    const Tick *ticks;
    uint32_t tick_count = slice_ticks(slice, &ticks);
    if (tick_count == 0)
        return;
    sum->ticks += sign * (int64_t)tick_count;
    sum->elapsed_ns += sign * ticks_weight_ns(ticks, tick_count);
    sums->edges.count = 0;
    vec_extend(&sums->edges, (size_t)tick_count + 1);
    for (Samples samples; lens_next(lens, &samples);) {
        state_times_add(&sum->times, samples.states, sign * samples.weight_ns);
        sum->idle_ns += samples.idle ? sign * samples.weight_ns : 0;
        sum->samples += sign * (int64_t)samples.count;
        if (samples.states & STATE_DEGRADED)
            sum->degraded_samples += sign * (int64_t)samples.count;
        Edge *first = &sums->edges.items[samples.ticks - ticks];
        for (int any = 0; any < ANY_COUNT; any++) {
            int32_t present = (samples.states & ANY_STATES[any]) != 0;
            first->change[any] += present;
            first[samples.count].change[any] -= present;
        }
    }
    for (int any = 0; any < ANY_COUNT; any++) {
        int32_t threads = 0;
        int64_t any_ns = 0;
        for (uint32_t tick = 0; tick < tick_count; tick++) {
            threads += sums->edges.items[tick].change[any];
            any_ns += threads ? ticks[tick].weight_ns : 0;
        }
        sum->any_ns[any] += sign * any_ns;
    }
}

static void count_slice(void *self, const Slice *slice, int sign)
{
    Summary *summary = self;
    SummarySums *sums = summary->sums;
    const Segment *segment = slice->segment;
    Sum *sum = map_slot(&sums->of_process, process_key(&segment->process));
    int64_t span_ns = slice_end_ns(slice) - slice_start_ns(slice);
    int64_t whole_ns = segment->end_ns - segment->start_ns;
    double part = span_ns == whole_ns ? 1 : share_of(span_ns, whole_ns);
    sums->own_cpu_ns += sign * (int64_t)(part * (double)segment->own_cpu_ns);
    sum->slices += sign;
    sum->span_ns += sign * span_ns;
    for (int counter = 0; counter < COUNTER_COUNT; counter++)
        sum->counters.of[counter] += (uint64_t)sign * segment->counters.of[counter];
    count_samples(sums, summary->window.lens, sum, slice, sign);
    if (sum->slices == 0)
        map_remove(&sums->of_process, process_key(&segment->process));
}

static double ratio(int64_t part, int64_t whole)
{
    return whole > 0 ? (double)part / (double)whole : 0;
}

static double any_share(const Sum *sum, int any)
{
    return sum->times.known & ANY_STATES[any] ? share_of(sum->any_ns[any], sum->elapsed_ns) : -1;
}

static ProcessRow row_of(const Window *window, const Sum *sum, const ProcessEnd *end)
{
    Lens *lens = window->lens;
    const ProcessInfo *process = &end->newest->process;
    ProcessRow row = {
        .key = process_hash(process_key(process)),
        .process = process,
        .newest = end->newest,
        .capture = &end->newest->capture,
        .alive = end->alive,
        .task_count = end->census ? (uint32_t)end->census->tasks.count : 0,
        .elapsed_ns = sum->elapsed_ns,
        .rate_hz = ratio(sum->ticks, sum->span_ns) * NS_PER_S,
        .times = sum->times,
        .cpu = sum->times.known & STATE_ON_CPU
                   ? ratio(state_time_ns(&sum->times, STATE_ON_CPU), sum->elapsed_ns)
                   : -1,
        .gil = any_share(sum, ANY_GIL),
        .gil_wanted = any_share(sum, ANY_WANTED),
        .gc = any_share(sum, ANY_GC),
    };
    double accounted = window_gauge_rate(window, end, GAUGE_CPU_NS);
    if (accounted >= 0 && !window->options.tid && !window->options.main_thread)
        row.cpu = accounted;
    if (end->ticked && tick_enter(end->ticked, end->last_tick, lens))
        for (Samples samples; lens_next(lens, &samples);)
            row.thread_count++;
    return row;
}

typedef struct {
    /* Links: row N has link N + 1, and link 0 is above the roots. */
    uint32_t parent, first_child, next_sibling;
    bool placed;
} Link;

/* Of the rows with the parent's PID, which end at `link`, the last that began before the child. */
static uint32_t parent_link(const ProcessRow *rows, uint32_t link, const ProcessInfo *child)
{
    while (link > 1 && rows[link - 2].process->pid == child->parent_pid &&
           rows[link - 1].process->started_wall_ns > child->started_wall_ns)
        link--;
    return link;
}

/* Reused PIDs can make a cycle of parents, so whatever no root leads to becomes a root too. */
static void arrange(Summary *summary, const ProcessRow *rows, size_t count)
{
    Link *links = alloc_zeroed(count + 1, sizeof *links);
    MAP(int32_t, uint32_t) link_of = {0};
    for (size_t at = 0; at < count; at++)
        *map_slot(&link_of, rows[at].process->pid) = (uint32_t)at + 1;
    for (size_t at = count; at; at--) {
        const uint32_t *parent = map_find(&link_of, rows[at - 1].process->parent_pid);
        links[at].parent = parent ? parent_link(rows, *parent, rows[at - 1].process) : 0;
        links[at].next_sibling = links[links[at].parent].first_child;
        links[links[at].parent].first_child = (uint32_t)at;
    }
    for (size_t turn = 0; turn < 2 * count; turn++) {
        uint32_t at = (uint32_t)(turn % count) + 1;
        if (links[at].placed || (turn < count && links[at].parent))
            continue;
        for (int64_t depth = 0; depth >= 0;) {
            if (!links[at].placed) {
                links[at].placed = true;
                vec_push(&summary->processes, rows[at - 1]);
                vec_last(&summary->processes)->depth = (uint32_t)depth;
            }
            uint32_t child = links[at].first_child;
            if (!child) {
                at = links[at].parent;
                depth--;
                continue;
            }
            links[at].first_child = links[child].next_sibling;
            if (!links[child].placed) {
                at = child;
                depth++;
            }
        }
    }
    map_done(&link_of);
    free(links);
}

static void add_sum(Sum *total, const Sum *sum)
{
    total->span_ns += sum->span_ns;
    total->idle_ns += sum->idle_ns;
    total->times.sampled_ns += sum->times.sampled_ns;
    total->ticks += sum->ticks;
    total->samples += sum->samples;
    total->degraded_samples += sum->degraded_samples;
    counters_add(&total->counters, &sum->counters);
}

static bool raise_to(double *worst, double share, double part)
{
    if (share < 0 || share * part <= *worst)
        return false;
    *worst = share * part;
    return share > 0;
}

static void add_to_header(Summary *summary, const ProcessRow *row, const Sum *sum, bool present)
{
    /* A process that lived through part of the window counts for that part alone. */
    double part = share_of(sum->span_ns, summary->end_ns - summary->start_ns);
    if (row->cpu >= 0)
        summary->cpu = MAX(summary->cpu, 0) + row->cpu * part;
    if (raise_to(&summary->gil, row->gil, part))
        summary->gil_pid = row->process->pid;
    if (raise_to(&summary->gc, row->gc, part))
        summary->gc_pid = row->process->pid;
    raise_to(&summary->gil_wanted, row->gil_wanted, part);
    if (present) {
        summary->process_count++;
        summary->thread_count += row->thread_count;
        summary->task_count += row->task_count;
    }
}

static void finish_header(Summary *summary, const Sum *total)
{
    int64_t interval_ns = summary->capture && summary->capture->interval_ns
                              ? summary->capture->interval_ns
                              : summary->window.snapshot->run.interval_ns;
    summary->requested_hz = ratio(NS_PER_S, interval_ns);
    summary->rate_hz = ratio(total->ticks, total->span_ns) * NS_PER_S;
    summary->own_cpu = ratio(summary->sums->own_cpu_ns, summary->end_ns - summary->start_ns);
    summary->idle = share_of(total->idle_ns, total->times.sampled_ns);
    summary->degraded = share_of(total->degraded_samples, total->samples);
    summary->counters = total->counters;
}

static void finish(void *self)
{
    Summary *summary = self;
    Window *window = &summary->window;
    ProcessKey chosen = window->asked.process;
    vec_done(&summary->processes);
    *summary = (Summary){.window = *window,
                         .sums = summary->sums,
                         .start_ns = window->start_ns,
                         .end_ns = window->end_ns,
                         .cpu = -1,
                         .gil = -1,
                         .gil_wanted = -1,
                         .gc = -1};
    ProcessRow *rows = alloc_zeroed(window->ends.count, sizeof *rows);
    Sum total = {0};
    int64_t busiest_ns = -1;
    for (size_t at = 0; at < window->ends.count; at++) {
        const ProcessEnd *end = &window->ends.items[at];
        const ProcessInfo *process = &end->newest->process;
        Sum *sum = map_slot(&summary->sums->of_process, process_key(process));
        sum->times.known = end->newest->capture.known_states;
        rows[at] = row_of(window, sum, end);
        bool is_chosen = process_is_chosen(process_key(process), chosen);
        if (!summary->process ||
            (chosen.pid ? is_chosen : process->pid == window->snapshot->run.pid))
            summary->process = process;
        if (!is_chosen)
            continue;
        add_sum(&total, sum);
        add_to_header(summary, &rows[at], sum, end->present);
        int64_t busy_ns = state_time_ns(&sum->times, busy_state(rows[at].capture));
        if (busy_ns > busiest_ns) {
            busiest_ns = busy_ns;
            summary->capture = rows[at].capture;
        }
    }
    if (chosen.pid || window->ends.count == 1)
        summary->gil_pid = summary->gc_pid = 0;
    finish_header(summary, &total);
    arrange(summary, rows, window->ends.count);
    free(rows);
}

static LensOptions narrow(const LensOptions *asked)
{
    LensOptions options = options_for_threads(asked);
    options.process = (ProcessKey){0}; /* our own CPU is spread over the segments of all */
    return options;
}

static LensOptions narrow_to_all_threads(const LensOptions *asked)
{
    LensOptions options = narrow(asked);
    options.tid = 0;
    return options;
}

static void begin(void *self)
{
    Summary *summary = self;
    if (!summary->sums)
        summary->sums = alloc_zeroed(1, sizeof *summary->sums);
}

static void clear(void *self)
{
    Summary *summary = self;
    if (summary->sums) {
        map_done(&summary->sums->of_process);
        vec_done(&summary->sums->edges);
        free(summary->sums);
    }
    vec_done(&summary->processes);
}

const StatisticType SUMMARY_STATISTIC = {
    .size_bytes = sizeof(Summary),
    .narrow = narrow,
    .begin = begin,
    .count = count_slice,
    .finish = finish,
    .clear = clear,
};

const StatisticType WHOLE_SUMMARY_STATISTIC = {
    .size_bytes = sizeof(Summary),
    .narrow = narrow_to_all_threads,
    .begin = begin,
    .count = count_slice,
    .finish = finish,
    .clear = clear,
};
