#include "analysis/threads.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"

#define LONGEST_TIMELINE_NS (20 * NS_PER_S)

typedef struct {
    ThreadRow row; /* it owns its name */
    int64_t count; /* of samples */
    int64_t named_ns;
} Sum;

typedef struct {
    int64_t sampled_ns, busy_ns, wants_gil_ns, gc_ns;
} CellTimes;

struct ThreadSums {
    Window window;
    Lens *lens;
    VEC(Sum) sums;
    Map index_of;            /* by key: an index, plus 1 */
    VEC(uint32_t) of_thread; /* likewise, by a thread's index in the segment being read */
};

void state_times_add(StateTimes *times, States states, int64_t weight_ns)
{
    times->sampled_ns += weight_ns;
    for (unsigned bits = states & STATE_ALL; bits; bits &= bits - 1)
        times->state_ns[__builtin_ctz(bits)] += weight_ns;
}

static uint64_t key_of(const Segment *segment, const Thread *thread)
{
    return hash_word(thread->tid, pair_key((uint32_t)segment->process.pid, thread->interpreter));
}

static uint32_t enrol(ThreadSums *sums, const Segment *segment, const Thread *thread)
{
    uint64_t key = key_of(segment, thread);
    uint64_t *known = map_slot(&sums->index_of, key);
    if (!*known) {
        vec_push(&sums->sums, (Sum){.row = {.key = key,
                                            .pid = segment->process.pid,
                                            .tid = thread->tid,
                                            .interpreter = thread->interpreter,
                                            .name = alloc_string(""),
                                            .task_name = ""}});
        *known = sums->sums.count;
    }
    Sum *sum = &sums->sums.items[*known - 1];
    const char *name = segment_text(segment, thread->name);
    if (*name && segment->end_ns >= sum->named_ns) {
        sum->named_ns = segment->end_ns;
        if (strcmp(name, sum->row.name) != 0) {
            free((char *)sum->row.name);
            sum->row.name = alloc_string(name);
        }
    }
    sum->row.is_main |= thread->is_main;
    sum->row.times.known |= segment->capture.known_states;
    return (uint32_t)*known;
}

static void enter(ThreadSums *sums, const Slice *slice)
{
    slice_enter(slice, sums->lens);
    sums->of_thread.count = 0;
    vec_extend(&sums->of_thread, slice->segment->threads.count);
}

static size_t index_of(ThreadSums *sums, const Segment *segment, const Samples *samples)
{
    uint32_t *known = &sums->of_thread.items[samples->thread - segment->threads.items];
    if (!*known)
        *known = enrol(sums, segment, samples->thread);
    return *known - 1;
}

static void count_slice(void *context, const Slice *slice, int sign)
{
    ThreadSums *sums = context;
    enter(sums, slice);
    for (Samples samples; lens_next(sums->lens, &samples);) {
        size_t index = index_of(sums, slice->segment, &samples);
        Sum *sum = &sums->sums.items[index];
        state_times_add(&sum->row.times, samples.states, sign * samples.weight_ns);
        sum->count += sign * (int64_t)samples.count;
    }
}

/* Leaves a row for each sum, at the same index. */
static void make_rows(ThreadTable *table)
{
    ThreadSums *sums = table->sums;
    table->rows.count = 0;
    for (size_t at = 0; at < sums->sums.count; at++) {
        Sum *sum = &sums->sums.items[at];
        if (sum->count == 0) {
            map_remove(&sums->index_of, sum->row.key);
            free((char *)sum->row.name);
            continue;
        }
        if (at != table->rows.count) {
            sums->sums.items[table->rows.count] = *sum;
            *map_slot(&sums->index_of, sum->row.key) = table->rows.count + 1;
        }
        vec_push(&table->rows, sum->row);
    }
    sums->sums.count = table->rows.count;
}

static void spread(CellTimes *cells, const Samples *samples, States busy, int64_t start_ns,
                   int64_t cell_ns)
{
    for (uint32_t done = 0; done < samples->count;) {
        const Tick *ticks = &samples->ticks[done];
        int64_t cell = MIN(MAX(ticks->time_ns - start_ns - 1, 0) / cell_ns, TIMELINE_CELLS - 1);
        uint32_t count = ticks_until(ticks, samples->count - done, start_ns + (cell + 1) * cell_ns);
        count = MAX(count, 1);
        int64_t weight_ns = ticks_weight_ns(ticks, count);
        cells[cell].sampled_ns += weight_ns;
        cells[cell].busy_ns += samples->states & busy ? weight_ns : 0;
        cells[cell].wants_gil_ns += samples->states & STATE_WANTS_GIL ? weight_ns : 0;
        cells[cell].gc_ns += samples->states & STATE_GC ? weight_ns : 0;
        done += count;
    }
}

static uint8_t percent(int64_t part, int64_t whole)
{
    return (uint8_t)(100 * share_of(part, whole) + 0.5);
}

static TimelineCell cell_of(const CellTimes *times)
{
    return (TimelineCell){.sampled = times->sampled_ns > 0,
                          .busy = percent(times->busy_ns, times->sampled_ns),
                          .wants_gil = percent(times->wants_gil_ns, times->sampled_ns),
                          .gc = percent(times->gc_ns, times->sampled_ns)};
}

static void read_timelines(ThreadTable *table)
{
    ThreadSums *sums = table->sums;
    const Window *window = &sums->window;
    table->timeline_ns = MIN(window->end_ns - window->start_ns, LONGEST_TIMELINE_NS);
    int64_t start_ns = window->end_ns - table->timeline_ns;
    int64_t cell_ns = MAX((table->timeline_ns + TIMELINE_CELLS - 1) / TIMELINE_CELLS, 1);
    LensOptions options = window->options;
    if (start_ns > window->start_ns)
        options.from_ns = start_ns;
    CellTimes *cells = alloc_zeroed(table->rows.count * TIMELINE_CELLS, sizeof *cells);
    for (size_t at = 0; at < window->slices.count; at++) {
        Slice slice;
        if (!slice_of(window->slices.items[at].segment, &options, &slice))
            continue;
        enter(sums, &slice);
        States busy = busy_state(&slice.segment->capture);
        for (Samples samples; lens_next(sums->lens, &samples);) {
            size_t index = index_of(sums, slice.segment, &samples);
            spread(&cells[index * TIMELINE_CELLS], &samples, busy, start_ns, cell_ns);
            ThreadRow *row = &table->rows.items[index];
            row->name = sums->sums.items[index].row.name;
            row->stack = samples.stack;
            row->states = samples.states;
            row->task_name = samples.task_name;
        }
    }
    for (size_t at = 0; at < table->rows.count * TIMELINE_CELLS; at++)
        table->rows.items[at / TIMELINE_CELLS].timeline[at % TIMELINE_CELLS] = cell_of(&cells[at]);
    free(cells);
}

static void mark_alive(ThreadTable *table)
{
    ProcessEnds ends = window_ends(&table->sums->window);
    for (size_t process = 0; process < ends.count; process++) {
        const ProcessEnd *end = &ends.items[process];
        for (size_t at = 0; end->present && end->ticked && at < end->ticked->runs.count; at++) {
            const Run *run = &end->ticked->runs.items[at];
            if (!run_covers(run, end->last_tick))
                continue;
            uint64_t key = key_of(end->ticked, &end->ticked->threads.items[run->thread]);
            const uint64_t *known = map_find(&table->sums->index_of, key);
            if (known)
                table->rows.items[*known - 1].alive = true;
        }
    }
    vec_done(&ends);
}

void threads_update(ThreadTable *table, const Snapshot *snapshot, const LensOptions *options)
{
    LensOptions plain = options_for_threads(options);
    if (!table->sums || window_is_stale(&table->sums->window, snapshot, &plain)) {
        threads_done(table);
        table->sums = alloc_zeroed(1, sizeof *table->sums);
        table->sums->lens = lens_new(snapshot->symbols, &plain);
    }
    window_move(&table->sums->window, snapshot, &plain, count_slice, table->sums);
    make_rows(table);
    read_timelines(table);
    mark_alive(table);
}

void threads_done(ThreadTable *table)
{
    ThreadSums *sums = table->sums;
    if (sums) {
        for (size_t at = 0; at < sums->sums.count; at++)
            free((char *)sums->sums.items[at].row.name);
        window_done(&sums->window);
        lens_free(sums->lens);
        vec_done(&sums->sums);
        vec_done(&sums->of_thread);
        map_done(&sums->index_of);
        free(sums);
    }
    vec_done(&table->rows);
    table->sums = NULL;
}
