/* Event loops that stall, and those that never rest. */
#include "analysis/blame.h"
#include "analysis/events.h"
#include "analysis/findings/finder.h"
#include "analysis/loops.h"
#include "model/origin.h"

#define CRITICAL_STALL_NS NS_PER_S   /* one stall this long is critical; so are */
#define CRITICAL_STALL_SHARE 0.1     /* stalls on one line that take this much of the time */
#define SATURATED_SHARE 0.9          /* of the loop's time */
#define SATURATED_LIBRARY_SHARE 0.95 /* where the heaviest line is not the user's */
#define LEAST_STARVED_SHARE                                                                        \
    0.25 /* from here, waiting for a CPU explains that, and has its finding */
#define SHORTEST_SATURATION_NS (500 * NS_PER_MS)

typedef struct {
    const EventRow *longest;
    uint64_t count;
    int64_t total_ns;
} Stalls;

typedef MAP(LoopKey, int64_t) StalledTimes;

static void report_stalls(Finder *finder, const Stalls *stalls)
{
    const EventRow *row = stalls->longest;
    const Event *event = row->event;
    double share = share_of(stalls->total_ns, finder->window->end_ns - finder->window->start_ns);
    bool critical = event->length_ns >= CRITICAL_STALL_NS || share >= CRITICAL_STALL_SHARE;
    Finding finding = {.kind = "blocked loop",
                       .severity = critical ? SEVERITY_CRITICAL : SEVERITY_WARNING,
                       .score = 1 + share,
                       .evidence = EVIDENCE_EVENTS,
                       .process = process_key(row->process),
                       .tid = event->tid,
                       .key = row->key,
                       .from_ns = event->start_ns,
                       .to_ns = event->start_ns + event->length_ns};
    bool in_gc = symbols_leaf_kind(finder->symbols, event->stack) == FRAME_GC;
    const char *cause = in_gc ? "Garbage collection in " : "";
    Phrase place = finder_place(finder, row->blamed);
    if (stalls->count == 1)
        finder_add(finder, finding, row->blamed, "%s%s blocked the event loop once, for %s%s.",
                   cause, place.text, event->unfinished ? "at least " : "",
                   text_duration(event->length_ns).text);
    else
        finder_add(finder, finding, row->blamed,
                   "%s%s blocked the event loop %s times, for up to %s and %s in all.", cause,
                   place.text, text_count(stalls->count).text, text_duration(event->length_ns).text,
                   text_duration(stalls->total_ns).text);
}

static StalledTimes find_stalls(Finder *finder)
{
    const EventLog *log = finder_get(finder, &EVENTS_STATISTIC);
    MAP(uint64_t, Stalls) by_line = {0};
    StalledTimes stalled = {0};
    for (size_t at = 0; at < log->rows.count; at++) {
        const EventRow *row = &log->rows.items[at];
        if (row->event->kind != EVENT_STALL)
            continue;
        const Frame *frame = symbols_frame(finder->symbols, row->blamed);
        Stalls *stalls = map_slot(&by_line, pair_key(frame->function, (uint32_t)frame->line));
        stalls->count++;
        stalls->total_ns += row->event->length_ns;
        if (!stalls->longest || row->event->length_ns > stalls->longest->event->length_ns)
            stalls->longest = row;
        *map_slot(&stalled, (LoopKey){process_key(row->process), row->event->tid}) +=
            row->event->length_ns;
    }
    for (size_t at = 0; at < by_line.count; at++)
        report_stalls(finder, &by_line.items[at].value);
    map_done(&by_line);
    return stalled;
}

static void find_saturation(Finder *finder, const LoopRow *loop, int64_t stalled_ns)
{
    const Blame *blame = finder_get(finder, &BLAME_STATISTIC);
    const ProcessBlame *process = map_find(&blame->processes, loop->process);
    if (loop->loop_ns < SHORTEST_SATURATION_NS || !process || process->ticks < FEWEST_TICKS)
        return;
    finder_checked(finder, "loop load");
    double share = share_of(loop->busy_ns, loop->loop_ns);
    /* Where stalls are most of the load, their finding says it all. */
    if (share < SATURATED_SHARE || 2 * stalled_ns > loop->busy_ns)
        return;
    BlamedLine line = blame_heaviest(blame, loop->process, loop->tid, CHARGE_LOOP);
    bool is_own = origin_of(finder->symbols,
                            symbols_frame(finder->symbols, line.frame)->function) == ORIGIN_USER;
    if (!is_own && (share < SATURATED_LIBRARY_SHARE ||
                    share_of(process->waits_cpu_ns, process->elapsed_ns) >= LEAST_STARVED_SHARE))
        return;
    Finding finding = {.kind = "saturated loop",
                       .severity = SEVERITY_WARNING,
                       .score = share,
                       .evidence = EVIDENCE_SOURCE,
                       .process = loop->process,
                       .tid = loop->tid};
    finder_add(finder, finding, line.frame,
               "The event loop is saturated: it is busy %.0f%% of the time, and %s takes %.0f%% of "
               "that.",
               100 * share, finder_place(finder, line.frame).text,
               percent_of(line.ns, loop->busy_ns));
}

void find_busy_loops(Finder *finder)
{
    StalledTimes stalled = find_stalls(finder);
    const Loops *loops = finder_get(finder, &LOOPS_STATISTIC);
    for (size_t at = 0; at < loops->rows.count; at++) {
        const LoopRow *loop = &loops->rows.items[at];
        finder_checked(finder, "loop stalls");
        find_saturation(finder, loop, *map_slot(&stalled, (LoopKey){loop->process, loop->tid}));
    }
    map_done(&stalled);
}
