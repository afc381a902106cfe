#include "export/stack_totals.h"

#include <string.h>

#include "base/alloc.h"
#include "base/map.h"
#include "export/rare_stacks.h"
#include "export/sample_counts.h"

typedef struct MAP_KEY {
    uint32_t process;
    ThreadId tid;
} TotalsThreadKey;

typedef struct MAP_KEY {
    uint32_t thread;
    StackId stack;
    bool waiting;
    uint8_t sample_class;
} TotalKey;

typedef struct {
    StackTotals *totals;
    SET(ProcessKey) processes;
    PidCounts pid_counts;
    SET(TotalsThreadKey) threads;
    SET(TotalKey) entries;
    uint64_t shortest_us;
} Summer;

static uint32_t find_thread(Summer *summer, const ProcessInfo *info, const Samples *samples)
{
    StackTotals *totals = summer->totals;
    uint32_t process = map_number(&summer->processes, process_key(info));
    if (process == totals->processes.count) {
        vec_push(&totals->processes, *info);
        vec_push(&totals->pid_labels, pid_label_next(&summer->pid_counts, info->pid));
    }
    ThreadId tid = samples->thread->tid;
    uint32_t index = map_number(&summer->threads, (TotalsThreadKey){process, tid});
    if (index >= totals->threads.count)
        vec_push(&totals->threads,
                 (TotalsThread){.process = process, .tid = tid, .name = alloc_string("")});
    TotalsThread *thread = &totals->threads.items[index];
    thread->is_main |= samples->thread->is_main;
    if (*samples->thread_name && strcmp(samples->thread_name, thread->name) != 0) {
        free(thread->name);
        thread->name = alloc_string(samples->thread_name);
    }
    return index;
}

static void add_total(Summer *summer, StackTotal total)
{
    StackTotals *totals = summer->totals;
    TotalKey key = {total.thread, total.stack, total.waiting, total.sample_class};
    uint32_t index = map_number(&summer->entries, key);
    if (index == totals->entries.count) {
        vec_push(&totals->entries, total);
    } else {
        totals->entries.items[index].count += total.count;
        totals->entries.items[index].weight_ns += total.weight_ns;
    }
}

static void make_room(Summer *summer)
{
    StackTotals *totals = summer->totals;
    StackMove *moves = rare_stacks_begin(totals->lens);
    if (!moves)
        return;
    size_t count = totals->entries.count;
    for (size_t at = 0; at < count; at++)
        rare_stacks_weigh(moves, totals->entries.items[at].stack,
                          totals->entries.items[at].weight_ns);
    rare_stacks_cut(totals->lens, moves);
    map_clear(&summer->entries);
    totals->entries.count = 0;
    for (size_t at = 0; at < count; at++) { /* in place, since they only get fewer */
        StackTotal total = totals->entries.items[at];
        total.stack = moves[total.stack].to;
        add_total(summer, total);
    }
    free(moves);
}

static void add_samples(Summer *summer, uint32_t thread, const Samples *samples,
                        uint64_t interval_us)
{
    StackTotals *totals = summer->totals;
    int64_t start_ns = samples->ticks[0].time_ns - samples->ticks[0].weight_ns;
    totals->start_ns = totals->entries.count ? MIN(totals->start_ns, start_ns) : start_ns;
    totals->end_ns = MAX(totals->end_ns, samples->ticks[samples->count - 1].time_ns);
    summer->shortest_us = MIN(summer->shortest_us, interval_us);

    uint8_t sample_class =
        (samples->states & STATE_ON_CPU ? CLASS_ON_CPU : 0) | (samples->idle ? CLASS_IDLE : 0);
    add_total(summer, (StackTotal){.thread = thread,
                                   .stack = samples->stack,
                                   .waiting = samples->waiting,
                                   .sample_class = sample_class,
                                   .count = samples->count * (samples->waiting ? 1 : interval_us),
                                   .weight_ns = samples->weight_ns});
}

static void add_segment(Summer *summer, const Segment *segment, uint64_t interval_us)
{
    summer->totals->knows_cpu |= (segment->capture.known_states & STATE_ON_CPU) != 0;
    ThreadId tid = 0;
    uint32_t thread = NO_INDEX;
    for (Samples samples; lens_next(summer->totals->lens, &samples);) {
        if (!samples.stack)
            continue;
        if (thread == NO_INDEX || samples.thread->tid != tid) {
            tid = samples.thread->tid;
            thread = find_thread(summer, &segment->process, &samples);
        }
        add_samples(summer, thread, &samples, interval_us);
    }
}

StackTotals stack_totals_read(Source *source, const LensOptions *options)
{
    StackTotals totals = {.lens = lens_new(source->symbols, options)};
    Summer summer = {.totals = &totals, .shortest_us = UINT64_MAX};
    for (Segment *segment; (segment = source->next(source)); segment_release(segment)) {
        make_room(&summer);
        if (lens_enter(totals.lens, segment))
            add_segment(&summer, segment, sample_interval_us(source, segment));
    }
    totals.symbols = lens_symbols(totals.lens);
    for (size_t at = 0; at < totals.entries.count; at++) {
        StackTotal *entry = &totals.entries.items[at];
        entry->count = sample_count_of(entry->count, entry->waiting ? 1 : summer.shortest_us);
        if (source->run.weighs_bytes)
            entry->count = (uint64_t)(entry->weight_ns / NS_PER_US);
    }
    totals.interval_ns =
        totals.entries.count ? (int64_t)summer.shortest_us * NS_PER_US : source->run.interval_ns;
    map_done(&summer.processes);
    map_done(&summer.pid_counts);
    map_done(&summer.threads);
    map_done(&summer.entries);
    return totals;
}

void stack_totals_done(StackTotals *totals)
{
    for (size_t at = 0; at < totals->threads.count; at++)
        free(totals->threads.items[at].name);
    vec_done(&totals->processes);
    vec_done(&totals->pid_labels);
    vec_done(&totals->threads);
    vec_done(&totals->entries);
    lens_free(totals->lens);
    *totals = (StackTotals){0};
}
