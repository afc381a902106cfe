#include "analysis/threads.h"

#include <string.h>

#include "analysis/waits.h"
#include "base/alloc.h"
#include "base/clock.h"

#define LONGEST_TIMELINE_NS (20 * NS_PER_S)

typedef struct {
    int64_t sampled_ns, busy_ns, wants_gil_ns, waits_cpu_ns, gc_ns;
} CellTimes;

void state_times_add(StateTimes *times, States states, int64_t weight_ns)
{
    times->sampled_ns += weight_ns;
    for (unsigned bits = states & STATE_ALL; bits; bits &= bits - 1)
        times->state_ns[__builtin_ctz(bits)] += weight_ns;
}

static ThreadSumKey key_of(const Segment *segment, const Thread *thread)
{
    return (ThreadSumKey){process_key(&segment->process), thread->tid, thread->interpreter};
}

static uint32_t find_sum(ThreadTable *table, const Segment *segment, const Samples *samples)
{
    uint32_t number = map_number(&table->sums, key_of(segment, samples->thread));
    ThreadSum *sum = &table->sums.items[number].value;
    if (*samples->thread_name && segment->end_ns >= sum->named_ns) {
        sum->named_ns = segment->end_ns;
        if (!sum->name || strcmp(samples->thread_name, sum->name) != 0) {
            free(sum->name);
            sum->name = alloc_string(samples->thread_name);
        }
    }
    sum->is_main |= samples->thread->is_main;
    sum->times.known |= segment->capture.known_states;
    return number;
}

static void begin_segment(ThreadTable *table, const Segment *segment)
{
    table->sum_of_thread.count = 0;
    while (table->sum_of_thread.count < segment->threads.count)
        vec_push(&table->sum_of_thread, NO_INDEX);
}

static uint32_t sum_of(ThreadTable *table, const Segment *segment, const Samples *samples)
{
    uint32_t *known = &table->sum_of_thread.items[samples->thread - segment->threads.items];
    if (*known == NO_INDEX)
        *known = find_sum(table, segment, samples);
    return *known;
}

static void count_slice(void *self, const Slice *slice, int sign)
{
    ThreadTable *table = self;
    begin_segment(table, slice->segment);
    for (Samples samples; lens_next(table->window.lens, &samples);) {
        uint32_t number = sum_of(table, slice->segment, &samples);
        ThreadSum *sum = &table->sums.items[number].value;
        state_times_add(&sum->times, samples.states, sign * samples.weight_ns);
        sum->sample_count += sign * (int64_t)samples.count;
    }
}

static void make_rows(ThreadTable *table)
{
    for (size_t at = table->sums.count; at--;)
        if (table->sums.items[at].value.sample_count == 0) {
            free(table->sums.items[at].value.name);
            map_remove(&table->sums, table->sums.items[at].key);
        }
    table->rows.count = 0;
    for (size_t at = 0; at < table->sums.count; at++) {
        ThreadSumKey key = table->sums.items[at].key;
        const ThreadSum *sum = &table->sums.items[at].value;
        vec_push(&table->rows, (ThreadRow){.key = hash_bytes(0, &key, sizeof key),
                                           .process = key.process,
                                           .tid = key.tid,
                                           .interpreter = key.interpreter,
                                           .is_main = sum->is_main,
                                           .times = sum->times,
                                           .task_name = ""});
    }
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
        cells[cell].waits_cpu_ns += samples->states & STATE_WAITS_CPU ? weight_ns : 0;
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
                          .waits_cpu = percent(times->waits_cpu_ns, times->sampled_ns),
                          .gc = percent(times->gc_ns, times->sampled_ns)};
}

static void read_timelines(ThreadTable *table)
{
    const Window *window = &table->window;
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
        slice_enter(&slice, window->lens);
        begin_segment(table, slice.segment);
        States busy = busy_state(&slice.segment->capture);
        for (Samples samples; lens_next(window->lens, &samples);) {
            size_t index = sum_of(table, slice.segment, &samples);
            spread(&cells[index * TIMELINE_CELLS], &samples, busy, start_ns, cell_ns);
            ThreadRow *row = &table->rows.items[index];
            row->stack = samples.stack;
            row->states = samples.states;
            row->task_name = samples.task_name;
        }
    }
    for (size_t at = 0; at < table->rows.count * TIMELINE_CELLS; at++)
        table->rows.items[at / TIMELINE_CELLS].timeline[at % TIMELINE_CELLS] = cell_of(&cells[at]);
    free(cells);
}

static void mark_alive(ThreadTable *table, const ProcessEnd *end)
{
    Lens *lens = table->window.lens;
    if (!end->present || !end->ticked || !tick_enter(end->ticked, end->last_tick, lens))
        return;
    begin_segment(table, end->ticked);
    for (Samples samples; lens_next(lens, &samples);) {
        uint32_t number = sum_of(table, end->ticked, &samples);
        if (number >= table->rows.count)
            continue;
        ThreadRow *row = &table->rows.items[number];
        row->alive = true;
        row->end = end;
    }
    WaitingList waiting = {0};
    waiting_list_threads(end, &waiting);
    for (size_t at = 0; at < waiting.count; at++) {
        uint32_t number = table->sum_of_thread.items[waiting.items[at].index];
        if (number < table->rows.count) {
            table->rows.items[number].wait = waiting.items[at].part.wait;
            table->rows.items[number].waited_ns = waiting.items[at].waited_ns;
        }
    }
    vec_done(&waiting);
}

static void finish(void *self)
{
    ThreadTable *table = self;
    make_rows(table);
    read_timelines(table);
    for (size_t at = 0; at < table->window.ends.count; at++)
        mark_alive(table, &table->window.ends.items[at]);
    for (size_t at = 0; at < table->rows.count; at++) {
        const char *name = table->sums.items[at].value.name;
        table->rows.items[at].name = name ? name : "";
    }
}

static void clear(void *self)
{
    ThreadTable *table = self;
    for (size_t at = 0; at < table->sums.count; at++)
        free(table->sums.items[at].value.name);
    map_done(&table->sums);
    vec_done(&table->sum_of_thread);
    vec_done(&table->rows);
}

const StatisticType THREADS_STATISTIC = {
    .size_bytes = sizeof(ThreadTable),
    .narrow = options_for_threads,
    .count = count_slice,
    .finish = finish,
    .clear = clear,
};
