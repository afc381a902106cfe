#include "analysis/summary.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"

/* The states that count once at a tick, however many threads are in them. */
enum { ANY_GIL, ANY_WANTED, ANY_GC, ANY_COUNT };
static const States ANY_STATES[ANY_COUNT] = {STATE_HOLDS_GIL, STATE_WANTS_GIL, STATE_GC};

typedef struct {
    int32_t pid;
    int64_t slices;
    int64_t span_ns, elapsed_ns, ticks, samples, degraded_samples;
    int64_t any_ns[ANY_COUNT];
    StateTimes times;
    Counters counters;
} Sum;

typedef struct {
    int32_t change[ANY_COUNT]; /* in the number of threads in the state, at this tick */
} Edge;

struct SummarySums {
    Window window;
    Lens *lens;
    VEC(Sum) sums;
    Map index_of; /* by PID: an index, plus 1 */
    int64_t own_cpu_ns;
    VEC(Edge) edges;
};

static Sum *sum_of(SummarySums *sums, int32_t pid)
{
    uint64_t *known = map_slot(&sums->index_of, (uint64_t)pid);
    if (!*known) {
        vec_push(&sums->sums, (Sum){.pid = pid});
        *known = sums->sums.count;
    }
    return &sums->sums.items[*known - 1];
}

static void count_samples(SummarySums *sums, Sum *sum, const Slice *slice, int sign)
{
    const Tick *ticks;
    uint32_t tick_count = slice_ticks(slice, &ticks);
    if (tick_count == 0)
        return;
    sum->ticks += sign * (int64_t)tick_count;
    sum->elapsed_ns += sign * ticks_weight_ns(ticks, tick_count);
    sums->edges.count = 0;
    vec_extend(&sums->edges, (size_t)tick_count + 1);
    slice_enter(slice, sums->lens);
    for (Samples samples; lens_next(sums->lens, &samples);) {
        state_times_add(&sum->times, samples.states, sign * samples.weight_ns);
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

static void count_slice(void *context, const Slice *slice, int sign)
{
    SummarySums *sums = context;
    const Segment *segment = slice->segment;
    Sum *sum = sum_of(sums, segment->process.pid);
    int64_t span_ns = slice_end_ns(slice) - slice_start_ns(slice);
    int64_t whole_ns = segment->end_ns - segment->start_ns;
    double part = span_ns == whole_ns ? 1 : share_of(span_ns, whole_ns);
    sums->own_cpu_ns += sign * (int64_t)(part * (double)segment->own_cpu_ns);
    sum->slices += sign;
    sum->span_ns += sign * span_ns;
    for (int counter = 0; counter < COUNTER_COUNT; counter++)
        sum->counters.of[counter] += (uint64_t)sign * segment->counters.of[counter];
    count_samples(sums, sum, slice, sign);
}

static void drop_departed(SummarySums *sums)
{
    size_t kept = 0;
    map_clear(&sums->index_of);
    for (size_t at = 0; at < sums->sums.count; at++)
        if (sums->sums.items[at].slices) {
            sums->sums.items[kept++] = sums->sums.items[at];
            *map_slot(&sums->index_of, (uint64_t)sums->sums.items[at].pid) = kept;
        }
    sums->sums.count = kept;
}

static double ratio(int64_t part, int64_t whole)
{
    return whole > 0 ? (double)part / (double)whole : 0;
}

static double any_share(const Sum *sum, int any)
{
    return sum->times.known & ANY_STATES[any] ? share_of(sum->any_ns[any], sum->elapsed_ns) : -1;
}

static ProcessRow row_of(const Sum *sum, const ProcessEnd *end)
{
    ProcessRow row = {
        .key = (uint64_t)sum->pid,
        .process = &end->newest->process,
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
    for (size_t at = 0; end->ticked && at < end->ticked->runs.count; at++)
        row.thread_count += run_covers(&end->ticked->runs.items[at], end->last_tick);
    return row;
}

typedef struct {
    uint32_t parent, first_child, next_sibling; /* indexes, plus 1 */
    bool placed;
} Link;

/* Reused PIDs can make a cycle of parents, so whatever no root leads to becomes a root too. */
static void arrange(Summary *summary, const ProcessRow *rows, size_t count)
{
    Link *links = alloc_zeroed(count + 1, sizeof *links);
    Map index_of = {0};
    for (size_t at = 0; at < count; at++)
        *map_slot(&index_of, rows[at].key) = at + 1;
    for (size_t at = count; at; at--) {
        const uint64_t *parent = map_find(&index_of, (uint64_t)rows[at - 1].process->parent_pid);
        links[at].parent = parent ? (uint32_t)*parent : 0;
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
    map_done(&index_of);
    free(links);
}

static void add_sum(Sum *total, const Sum *sum)
{
    total->span_ns += sum->span_ns;
    total->elapsed_ns += sum->elapsed_ns;
    total->ticks += sum->ticks;
    total->samples += sum->samples;
    total->degraded_samples += sum->degraded_samples;
    total->times.known |= sum->times.known;
    for (int any = 0; any < ANY_COUNT; any++)
        total->any_ns[any] += sum->any_ns[any];
    counters_add(&total->counters, &sum->counters);
}

static void add_to_header(Summary *summary, const ProcessRow *row, const Sum *sum, bool present)
{
    /* A process that lived through part of the window used its cores for that part alone. */
    if (row->cpu > 0)
        summary->cpu += row->cpu * share_of(sum->span_ns, summary->end_ns - summary->start_ns);
    if (present) {
        summary->process_count++;
        summary->thread_count += row->thread_count;
        summary->task_count += row->task_count;
    }
}

static void finish_header(Summary *summary, const Sum *total, const Snapshot *snapshot)
{
    int64_t interval_ns = summary->capture && summary->capture->interval_ns
                              ? summary->capture->interval_ns
                              : snapshot->run.interval_ns;
    summary->requested_hz = ratio(NS_PER_S, interval_ns);
    summary->rate_hz = ratio(total->ticks, total->span_ns) * NS_PER_S;
    summary->own_cpu = ratio(summary->sums->own_cpu_ns, summary->end_ns - summary->start_ns);
    if (!(total->times.known & STATE_ON_CPU))
        summary->cpu = -1;
    summary->gil = any_share(total, ANY_GIL);
    summary->gil_wanted = any_share(total, ANY_WANTED);
    summary->gc = any_share(total, ANY_GC);
    summary->degraded = share_of(total->degraded_samples, total->samples);
    summary->counters = total->counters;
}

static void summarise(Summary *summary, const Snapshot *snapshot, int32_t pid)
{
    SummarySums *sums = summary->sums;
    vec_done(&summary->processes);
    *summary =
        (Summary){.sums = sums, .start_ns = sums->window.start_ns, .end_ns = sums->window.end_ns};
    ProcessEnds ends = window_ends(&sums->window);
    ProcessRow *rows = alloc_zeroed(ends.count, sizeof *rows);
    Sum total = {0};
    for (size_t at = 0; at < ends.count; at++) {
        Sum *sum = sum_of(sums, ends.items[at].newest->process.pid);
        sum->times.known = ends.items[at].newest->capture.known_states;
        rows[at] = row_of(sum, &ends.items[at]);
        if (!summary->process || sum->pid == (pid ? pid : snapshot->run.pid)) {
            summary->process = rows[at].process;
            summary->capture = rows[at].capture;
        }
        if (!pid || sum->pid == pid) {
            add_sum(&total, sum);
            add_to_header(summary, &rows[at], sum, ends.items[at].present);
        }
    }
    finish_header(summary, &total, snapshot);
    arrange(summary, rows, ends.count);
    free(rows);
    vec_done(&ends);
}

void summary_update(Summary *summary, const Snapshot *snapshot, const LensOptions *options)
{
    LensOptions plain = options_for_threads(options);
    plain.pid = 0; /* our own CPU is spread over the segments of all */
    if (!summary->sums || window_is_stale(&summary->sums->window, snapshot, &plain)) {
        summary_done(summary);
        summary->sums = alloc_zeroed(1, sizeof *summary->sums);
        summary->sums->lens = lens_new(snapshot->symbols, &plain);
    }
    window_move(&summary->sums->window, snapshot, &plain, count_slice, summary->sums);
    drop_departed(summary->sums);
    summarise(summary, snapshot, options->pid);
}

void summary_done(Summary *summary)
{
    SummarySums *sums = summary->sums;
    if (sums) {
        window_done(&sums->window);
        lens_free(sums->lens);
        vec_done(&sums->sums);
        vec_done(&sums->edges);
        map_done(&sums->index_of);
        free(sums);
    }
    vec_done(&summary->processes);
    *summary = (Summary){0};
}
