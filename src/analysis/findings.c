#include "analysis/findings.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "analysis/culprits.h"
#include "analysis/events.h"
#include "analysis/growth.h"
#include "analysis/origin.h"
#include "analysis/phrase.h"
#include "analysis/stack_tree.h"
#include "analysis/thresholds.h"
#include "base/alloc.h"
#include "base/text.h"

enum { MOST_OF_A_KIND = 5 };

struct FindingSums {
    Culprits culprits;
    Likeness likeness;
    TaskGrowth growth;
};

static const Symbols *symbols_of(const Findings *findings)
{
    return findings->sums->culprits.window.symbols;
}

static Phrase place(const Findings *findings, FrameId frame)
{
    return phrase_of_frame(symbols_of(findings), frame);
}

static double percent(int64_t part, int64_t whole)
{
    return 100 * share_of(part, whole);
}

__attribute__((format(printf, 4, 5))) static void add(Findings *findings, Finding finding,
                                                      FrameId blamed, const char *format, ...)
{
    const Symbols *symbols = symbols_of(findings);
    finding.file = "";
    if (blamed) {
        const Frame *frame = symbols_frame(symbols, blamed);
        finding.file = symbols_string(symbols, symbols_function(symbols, frame->function)->file);
        finding.line = frame->line;
        finding.function = finding.function ? finding.function : frame->function;
    } else if (finding.evidence == EVIDENCE_SOURCE) {
        finding.evidence = EVIDENCE_THREADS;
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding.sentence, sizeof finding.sentence, format, arguments);
    va_end(arguments);
    vec_push(&findings->list, finding);
}

typedef struct {
    const EventRow *longest;
    uint64_t count;
    int64_t total_ns;
} Stalls;

static void report_stalls(Findings *findings, const Stalls *stalls)
{
    const Window *window = &findings->sums->culprits.window;
    const EventRow *row = stalls->longest;
    const Event *event = row->event;
    double share = share_of(stalls->total_ns, window->end_ns - window->start_ns);
    bool critical = event->length_ns >= THRESHOLDS.critical_stall_ns ||
                    share >= THRESHOLDS.critical_stall_share;
    Finding finding = {.kind = FINDING_BLOCKED_LOOP,
                       .severity = critical ? SEVERITY_CRITICAL : SEVERITY_WARNING,
                       .score = 1 + share,
                       .evidence = EVIDENCE_EVENTS,
                       .pid = row->process->pid,
                       .tid = event->tid,
                       .key = row->key,
                       .from_ns = event->start_ns,
                       .to_ns = event->start_ns + event->length_ns};
    bool in_gc = symbols_leaf_kind(window->symbols, event->stack) == FRAME_GC;
    const char *cause = in_gc ? "Garbage collection in " : "";
    if (stalls->count == 1)
        add(findings, finding, row->blamed, "%s%s blocked the event loop once, for %s%s.", cause,
            place(findings, row->blamed).text, event->unfinished ? "at least " : "",
            text_duration(event->length_ns).text);
    else
        add(findings, finding, row->blamed,
            "%s%s blocked the event loop %s times, for up to %s and %s in all.", cause,
            place(findings, row->blamed).text, text_count(stalls->count).text,
            text_duration(event->length_ns).text, text_duration(stalls->total_ns).text);
}

static void find_stalls(Findings *findings, const Snapshot *snapshot, const LensOptions *options)
{
    EventRows rows = {0};
    events_collect(&rows, snapshot, options);
    Stalls *by_line = alloc_zeroed(rows.count, sizeof *by_line);
    Map index_of = {0};
    for (size_t at = 0; at < rows.count; at++) {
        const EventRow *row = &rows.items[at];
        if (row->event->kind != EVENT_STALL)
            continue;
        const Frame *frame = symbols_frame(snapshot->symbols, row->blamed);
        uint64_t *known = map_slot(&index_of, pair_key(frame->function, (uint32_t)frame->line));
        if (!*known)
            *known = index_of.count;
        Stalls *stalls = &by_line[*known - 1];
        stalls->count++;
        stalls->total_ns += row->event->length_ns;
        if (!stalls->longest || row->event->length_ns > stalls->longest->event->length_ns)
            stalls->longest = row;
    }
    for (size_t at = 0; at < rows.count && by_line[at].longest; at++)
        report_stalls(findings, &by_line[at]);
    map_done(&index_of);
    free(by_line);
    vec_done(&rows);
}

static Finding in_source(FindingKind kind, bool critical, double score, int32_t pid)
{
    return (Finding){.kind = kind,
                     .severity = critical ? SEVERITY_CRITICAL : SEVERITY_WARNING,
                     .score = score,
                     .evidence = EVIDENCE_SOURCE,
                     .pid = pid};
}

static void find_gil_contention(Findings *findings, const ProcessCulprits *process)
{
    double waiters = (double)process->wants_gil_ns / (double)process->elapsed_ns;
    if (waiters < THRESHOLDS.gil_waiters)
        return;
    FrameId holder = process->line[CHARGE_GIL];
    bool critical = waiters >= THRESHOLDS.critical_gil_waiters;
    add(findings, in_source(FINDING_GIL, critical, waiters / (1 + waiters), process->pid), holder,
        "%.1f threads wait for the GIL on average, and %s holds it %.0f%% of the time.", waiters,
        place(findings, holder).text, percent(process->line_ns[CHARGE_GIL], process->elapsed_ns));
}

static void find_heavy_gc(Findings *findings, const ProcessCulprits *process)
{
    double share = share_of(process->charged_ns[CHARGE_GC], process->elapsed_ns);
    if (share < THRESHOLDS.gc_share || process->charged_ns[CHARGE_GC] < THRESHOLDS.least_gc_ns)
        return;
    FrameId cause = process->line[CHARGE_GC];
    Finding finding =
        in_source(FINDING_GC, share >= THRESHOLDS.critical_gc_share, share, process->pid);
    if (cause)
        add(findings, finding, cause,
            "Garbage collection takes %.0f%% of the time, and %s sets off %.0f%% of it.",
            100 * share, place(findings, cause).text,
            percent(process->line_ns[CHARGE_GC], process->charged_ns[CHARGE_GC]));
    else
        add(findings, finding, 0, "Garbage collection takes %.0f%% of the time.", 100 * share);
}

static void find_hot_line(Findings *findings, const ProcessCulprits *process)
{
    FrameId line = process->line[CHARGE_CPU];
    const Symbols *symbols = symbols_of(findings);
    double share = share_of(process->line_ns[CHARGE_CPU], process->charged_ns[CHARGE_CPU]);
    double cores = (double)process->line_ns[CHARGE_CPU] / (double)process->elapsed_ns;
    /* A healthy server spends much of its time in its library's one call to send(). */
    bool is_users = origin_of(symbols, symbols_frame(symbols, line)->function) == ORIGIN_USER;
    if (share < (is_users ? THRESHOLDS.hot_line_share : THRESHOLDS.hot_library_line_share) ||
        cores < THRESHOLDS.hot_line_cores)
        return;
    Finding finding = in_source(FINDING_HOT_LINE, false, MIN(cores, 1), process->pid);
    finding.severity = SEVERITY_NOTE;
    add(findings, finding, line, "One line, in %s, takes %.0f%% of the CPU time: %.0f%% of a core.",
        place(findings, line).text, 100 * share, 100 * cores);
}

static void find_deadlock(Findings *findings, const ProcessEnd *process)
{
    const Census *census = process->census;
    const Task *named[2] = {0}; /* one task on a cycle, and the next */
    uint32_t count = 0;
    for (size_t at = 0; at < census->tasks.count; at++)
        if (census->tasks.items[at].flags & TASK_DEADLOCKED && count++ == 0)
            named[0] = &census->tasks.items[at];
    if (!named[0])
        return;
    for (size_t at = 0; !named[1] && at < census->awaits.count; at++) {
        const Task *waiter = &census->tasks.items[census->awaits.items[at].waiter];
        const Task *awaited = &census->tasks.items[census->awaits.items[at].awaited];
        if (waiter == named[0] && awaited->flags & TASK_DEADLOCKED)
            named[1] = awaited;
    }
    FrameId first = origin_blame(symbols_of(findings), named[0]->stack);
    Finding finding = {.kind = FINDING_DEADLOCK,
                       .severity = SEVERITY_CRITICAL,
                       .score = 3,
                       .evidence = EVIDENCE_TASKS,
                       .function =
                           likeness_coroutine(&findings->sums->likeness, named[0]->stack, 0),
                       .pid = process->newest->process.pid,
                       .tid = named[0]->tid};
    if (!named[1] || named[1] == named[0])
        add(findings, finding, first, "Deadlock: task %s awaits itself in %s.",
            phrase_of_name(census_name(census, named[0])).text, place(findings, first).text);
    else
        add(findings, finding, first,
            "Deadlock: %s tasks await each other; %s, in %s, waits for %s, in %s.",
            text_count(count).text, phrase_of_name(census_name(census, named[0])).text,
            place(findings, first).text, phrase_of_name(census_name(census, named[1])).text,
            place(findings, origin_blame(symbols_of(findings), named[1]->stack)).text);
}

static double growth_score(const Growth *growth)
{
    return 1 - share_of(growth->first, growth->last);
}

static void report_task_growth(Findings *findings, const ProcessEnd *process, FunctionId coroutine,
                               const Growth *growth)
{
    const Census *census = process->census;
    Map counts = {0};
    uint64_t most = 0;
    StackId commonest = 0;
    for (size_t at = 0; at < census->tasks.count; at++) {
        StackId stack = census->tasks.items[at].stack;
        if (likeness_coroutine(&findings->sums->likeness, stack, 0) == coroutine &&
            ++*map_slot(&counts, stack) > most) {
            most++;
            commonest = stack;
        }
    }
    map_done(&counts);
    FrameId waits_at = origin_blame(symbols_of(findings), commonest);
    Finding finding = {.kind = FINDING_GROWING_TASKS,
                       .severity = SEVERITY_WARNING,
                       .score = growth_score(growth),
                       .evidence = EVIDENCE_TASKS,
                       .function = coroutine,
                       .pid = process->newest->process.pid};
    add(findings, finding, waits_at,
        "The %s tasks only grow, from %s to %s in %s, and %s of them wait in %s.",
        phrase_of_function(symbols_of(findings), coroutine).text, text_count(growth->first).text,
        text_count(growth->last).text, text_duration(growth->length_ns).text, text_count(most).text,
        place(findings, waits_at).text);
}

/* By coroutine alone, since leaked tasks may each have a name of their own. */
static void find_task_growth(Findings *findings, const Snapshot *snapshot,
                             const ProcessEnd *process)
{
    TaskGrowth *tasks = &findings->sums->growth;
    task_growth_look(tasks, &findings->sums->likeness, snapshot, process);
    if (tasks->point_count == 0)
        return;
    const Map *latest = &tasks->known.items[tasks->points[tasks->point_count - 1]].counts;
    const MapEntry *entry;
    for (size_t at = 0; (entry = map_next(latest, &at));) {
        Growth growth;
        bool is_coroutine = entry->key && entry->key < symbols_function_count(snapshot->symbols);
        if (is_coroutine && task_growth_of(tasks, entry->key, &growth))
            report_task_growth(findings, process, (FunctionId)entry->key, &growth);
    }
}

static void find_thread_growth(Findings *findings, const Snapshot *snapshot,
                               const ProcessEnd *process)
{
    ThreadGrowth threads;
    if (!thread_growth_of(snapshot, process, &threads))
        return;
    Finding finding = {.kind = FINDING_GROWING_THREADS,
                       .severity = SEVERITY_WARNING,
                       .score = growth_score(&threads.growth),
                       .evidence = EVIDENCE_THREADS,
                       .pid = process->newest->process.pid,
                       .tid = threads.tid};
    add(findings, finding, threads.place,
        "The threads only grow, from %s to %s in %s, and new ones%s%s gather in %s.",
        text_count(threads.growth.first).text, text_count(threads.growth.last).text,
        text_duration(threads.growth.length_ns).text, *threads.name ? " such as " : "",
        phrase_of_name(threads.name).text, place(findings, threads.place).text);
}

static void find_poor_sampling(Findings *findings, const ProcessCulprits *all)
{
    Finding finding = {.kind = FINDING_DEGRADED,
                       .severity = SEVERITY_WARNING,
                       .score = share_of(all->degraded_samples, all->samples),
                       .evidence = EVIDENCE_HEALTH};
    /* Idle threads are easy to read, and would hide the trouble with the few that matter. */
    double of_busy = share_of(all->degraded_busy_samples, all->busy_samples);
    bool by_busy = all->busy_samples >= THRESHOLDS.fewest_ticks && of_busy > finding.score;
    finding.score = by_busy ? of_busy : finding.score;
    if (all->ticks >= THRESHOLDS.fewest_ticks && finding.score >= THRESHOLDS.degraded_share)
        add(findings, finding, 0,
            "%.0f%% of the samples%s could be read only in part, so the shares may mislead.",
            100 * finding.score, by_busy ? " of busy threads" : "");

    const Window *window = &findings->sums->culprits.window;
    int64_t length_ns = window->end_ns - window->start_ns;
    finding.kind = FINDING_SPARSE;
    finding.score = 1 - share_of(all->elapsed_ns, all->span_ns);
    if (length_ns < THRESHOLDS.shortest_sparse_ns || all->span_ns < THRESHOLDS.shortest_sparse_ns)
        return;
    if (finding.score >= THRESHOLDS.unseen_share)
        add(findings, finding, 0,
            "The sampler was held up for %.0f%% of the time, so the shares may mislead.",
            100 * finding.score);
    else if (all->ticks < THRESHOLDS.fewest_ticks)
        add(findings, finding, 0,
            "Only %s ticks in %s are too few to trust: sample faster or for longer.",
            text_count((uint64_t)all->ticks).text, text_duration(length_ns).text);
}

static void find_in_shares(Findings *findings)
{
    const Culprits *culprits = &findings->sums->culprits;
    ProcessCulprits all = {0};
    for (size_t at = 0; at < culprits->processes.count; at++) {
        const ProcessCulprits *process = &culprits->processes.items[at];
        all.ticks += process->ticks;
        all.span_ns += process->span_ns;
        all.elapsed_ns += process->elapsed_ns;
        all.samples += process->samples;
        all.degraded_samples += process->degraded_samples;
        all.busy_samples += process->busy_samples;
        all.degraded_busy_samples += process->degraded_busy_samples;
        if (process->ticks < THRESHOLDS.fewest_ticks || process->elapsed_ns <= 0)
            continue;
        find_gil_contention(findings, process);
        find_heavy_gc(findings, process);
        find_hot_line(findings, process);
    }
    find_poor_sampling(findings, &all);
}

static int compare_worst(const void *left, const void *right)
{
    const Finding *first = left;
    const Finding *second = right;
    int order = COMPARE(second->severity, first->severity);
    if (!order)
        order = COMPARE(second->score, first->score);
    return order ? order : strcmp(first->sentence, second->sentence);
}

/* Workers that run the same code have the same faults: the worst case speaks for them all. */
static void keep_the_worst(Findings *findings)
{
    vec_sort(&findings->list, compare_worst);
    Finding *list = findings->list.items;
    size_t kept = 0;
    for (size_t at = 0; at < findings->list.count; at++) {
        size_t of_its_kind = 0;
        bool repeats = false;
        for (size_t other = 0; other < kept; other++)
            if (list[other].kind == list[at].kind) {
                of_its_kind++;
                repeats |=
                    list[other].line == list[at].line && list[other].function == list[at].function;
            }
        if (!repeats && of_its_kind < MOST_OF_A_KIND)
            list[kept++] = list[at];
    }
    findings->list.count = kept;
}

void findings_update(Findings *findings, const Snapshot *snapshot, const LensOptions *options)
{
    if (!findings->sums || findings->sums->likeness.symbols != snapshot->symbols) {
        findings_done(findings);
        findings->sums = alloc_zeroed(1, sizeof *findings->sums);
        findings->sums->likeness.symbols = snapshot->symbols;
    }
    findings->list.count = 0;
    culprits_update(&findings->sums->culprits, snapshot, options);
    find_in_shares(findings);
    find_stalls(findings, snapshot, options);
    ProcessEnds ends = window_ends(&findings->sums->culprits.window);
    for (size_t at = 0; at < ends.count; at++) {
        const ProcessEnd *process = &ends.items[at];
        if (!process->present)
            continue;
        find_thread_growth(findings, snapshot, process);
        if (process->census) {
            find_deadlock(findings, process);
            find_task_growth(findings, snapshot, process);
        }
    }
    vec_done(&ends);
    keep_the_worst(findings);
}

void findings_done(Findings *findings)
{
    if (findings->sums) {
        culprits_done(&findings->sums->culprits);
        likeness_done(&findings->sums->likeness);
        task_growth_done(&findings->sums->growth);
        free(findings->sums);
    }
    vec_done(&findings->list);
    findings->sums = NULL;
}
