#include "export/tally.h"

#include <string.h>

#include "base/alloc.h"
#include "base/map.h"

/* Each map holds one more than an index, so that 0 is a new slot. */
typedef struct {
    Map processes, tids, threads, entries[2];
} Indexes;

static uint32_t find_process(Tally *tally, Indexes *indexes, const ProcessInfo *process)
{
    uint64_t *slot = map_slot(&indexes->processes, (uint32_t)process->pid);
    if (!*slot) {
        vec_push(&tally->processes, *process);
        *slot = tally->processes.count;
    }
    return (uint32_t)(*slot - 1);
}

static uint32_t find_thread(Tally *tally, Indexes *indexes, const ProcessInfo *info,
                            const Samples *samples)
{
    uint32_t process = find_process(tally, indexes, info);
    uint64_t *short_tid = map_slot(&indexes->tids, samples->thread->tid);
    if (!*short_tid)
        *short_tid = indexes->tids.count;
    uint64_t *slot = map_slot(&indexes->threads, pair_key(process, (uint32_t)*short_tid));
    if (!*slot) {
        vec_push(&tally->threads, (TallyThread){.process = process,
                                                .tid = samples->thread->tid,
                                                .name = alloc_string("")});
        *slot = tally->threads.count;
    }
    TallyThread *thread = &tally->threads.items[*slot - 1];
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a number implies an item */
    thread->is_main |= samples->thread->is_main;
    if (*samples->thread_name && strcmp(samples->thread_name, thread->name) != 0) {
        free(thread->name);
        thread->name = alloc_string(samples->thread_name);
    }
    return (uint32_t)(*slot - 1);
}

static void add_samples(Tally *tally, Indexes *indexes, uint32_t thread, const Samples *samples)
{
    int64_t start_ns = samples->ticks[0].time_ns - samples->ticks[0].weight_ns;
    tally->start_ns = tally->entries.count ? MIN(tally->start_ns, start_ns) : start_ns;
    tally->end_ns = MAX(tally->end_ns, samples->ticks[samples->count - 1].time_ns);

    uint64_t *slot =
        map_slot(&indexes->entries[samples->waiting], pair_key(thread, samples->stack));
    if (!*slot) {
        vec_push(
            &tally->entries,
            (TallyEntry){.thread = thread, .stack = samples->stack, .waiting = samples->waiting});
        *slot = tally->entries.count;
    }
    TallyEntry *entry = &tally->entries.items[*slot - 1];
    entry->count += samples->count;
    entry->weight_ns += samples->weight_ns;
}

static void add_segment(Tally *tally, Indexes *indexes, const Segment *segment)
{
    ThreadId tid = 0;
    uint32_t thread = NO_INDEX;
    for (Samples samples; lens_next(tally->lens, &samples);) {
        if (!samples.stack)
            continue;
        if (thread == NO_INDEX || samples.thread->tid != tid) {
            tid = samples.thread->tid;
            thread = find_thread(tally, indexes, &segment->process, &samples);
        }
        add_samples(tally, indexes, thread, &samples);
    }
}

Tally tally_read(Source *source, const LensOptions *options)
{
    Tally tally = {.lens = lens_new(source->symbols, options)};
    tally.symbols = lens_symbols(tally.lens);
    Indexes indexes = {0};
    for (Segment *segment; (segment = source->next(source)); segment_release(segment))
        if (lens_enter(tally.lens, segment))
            add_segment(&tally, &indexes, segment);
    map_done(&indexes.processes);
    map_done(&indexes.tids);
    map_done(&indexes.threads);
    map_done(&indexes.entries[false]);
    map_done(&indexes.entries[true]);
    return tally;
}

void tally_done(Tally *tally)
{
    for (size_t at = 0; at < tally->threads.count; at++)
        free(tally->threads.items[at].name);
    vec_done(&tally->processes);
    vec_done(&tally->threads);
    vec_done(&tally->entries);
    lens_free(tally->lens);
    *tally = (Tally){0};
}
