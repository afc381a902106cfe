/* Lines that hold the GIL while others wait, set off collections, or take most of the CPU time. */
#include <stdio.h>
#include <string.h>

#include "analysis/blame.h"
#include "analysis/findings/finder.h"
#include "model/origin.h"

#define GIL_WAITERS 0.3 /* threads waiting, on average */
#define CRITICAL_GIL_WAITERS 2
#define GC_SHARE 0.15 /* of the time */
#define CRITICAL_GC_SHARE 0.5
#define LEAST_GC_NS (100 * NS_PER_MS) /* importing a library sets off a burst of collections */
#define HOT_LINE_SHARE 0.5            /* of the process's CPU time */
#define HOT_LIBRARY_LINE_SHARE 0.8    /* a healthy server spends much in its library's send() */
#define HOT_LINE_CORES 0.25           /* that it would take if it never waited for a CPU */

enum { LONGEST_NAME_BYTES = 80 };

static Finding in_source(const char *kind, bool critical, double score, ProcessKey process)
{
    return (Finding){.kind = kind,
                     .severity = critical ? SEVERITY_CRITICAL : SEVERITY_WARNING,
                     .score = score,
                     .evidence = EVIDENCE_SOURCE,
                     .process = process};
}

/* A sentence to follow another, or "". */
static Phrase in_c(const Finder *finder, BlamedLine line)
{
    Phrase phrase = {""};
    const char *name = symbols_string(finder->symbols, line.c_function);
    int length = (int)strnlen(name, LONGEST_NAME_BYTES);
    while ((name[length] & 0xC0) == 0x80) /* in mid-character */
        length--;
    if (line.c_function)
        snprintf(phrase.text, sizeof phrase.text, " Most of that is in %.*s.", length, name);
    return phrase;
}

static void find_gil_contention(Finder *finder, const ProcessBlame *process, BlamedLine holder)
{
    finder_checked(finder, "GIL contention");
    double waiters = (double)process->wants_gil_ns / (double)process->elapsed_ns;
    if (waiters < GIL_WAITERS)
        return;
    bool critical = waiters >= CRITICAL_GIL_WAITERS;
    finder_add(finder, in_source("GIL", critical, waiters / (1 + waiters), process->key),
               holder.frame,
               "%.1f threads wait for the GIL on average, and %s holds it %.0f%% of the time.%s",
               waiters, finder_place(finder, holder.frame).text,
               percent_of(holder.ns, process->elapsed_ns), in_c(finder, holder).text);
}

static void find_heavy_gc(Finder *finder, const ProcessBlame *process, BlamedLine cause)
{
    finder_checked(finder, "GC load");
    int64_t gc_ns = process->charged_ns[CHARGE_GC];
    double share = share_of(gc_ns, process->elapsed_ns);
    if (share < GC_SHARE || gc_ns < LEAST_GC_NS)
        return;
    Finding finding = in_source("GC", share >= CRITICAL_GC_SHARE, share, process->key);
    if (cause.frame)
        finder_add(finder, finding, cause.frame,
                   "Garbage collection takes %.0f%% of the time, and %s sets off %.0f%% of it.",
                   100 * share, finder_place(finder, cause.frame).text,
                   percent_of(cause.ns, gc_ns));
    else
        finder_add(finder, finding, 0, "Garbage collection takes %.0f%% of the time.", 100 * share);
}

static void find_hot_line(Finder *finder, const ProcessBlame *process, BlamedLine line)
{
    finder_checked(finder, "hot lines");
    double share = share_of(line.ns, process->charged_ns[CHARGE_CPU]);
    double cores = (double)line.ns / (double)process->elapsed_ns;
    FunctionId function = symbols_frame(finder->symbols, line.frame)->function;
    bool is_own = origin_of(finder->symbols, function) == ORIGIN_USER;
    if (share < (is_own ? HOT_LINE_SHARE : HOT_LIBRARY_LINE_SHARE) ||
        cores + share * (double)process->waits_cpu_ns / (double)process->elapsed_ns <
            HOT_LINE_CORES)
        return;
    Finding finding = in_source("hot line", false, MIN(cores, 1), process->key);
    finding.severity = SEVERITY_NOTE;
    finder_add(finder, finding, line.frame,
               "One line, in %s, takes %.0f%% of the CPU time: %.0f%% of a core.%s",
               finder_place(finder, line.frame).text, 100 * share, 100 * cores,
               in_c(finder, line).text);
}

void find_heavy_lines(Finder *finder)
{
    const Blame *blame = finder_get(finder, &BLAME_STATISTIC);
    for (size_t at = 0; at < finder->window->ends.count; at++) {
        const Segment *newest = finder->window->ends.items[at].newest;
        ProcessKey key = process_key(&newest->process);
        States known = newest->capture.known_states;
        const ProcessBlame *process = map_find(&blame->processes, key);
        if (!process || process->ticks < FEWEST_TICKS || process->elapsed_ns <= 0)
            continue;
        if (known & STATE_WANTS_GIL)
            find_gil_contention(finder, process, blame_heaviest(blame, key, 0, CHARGE_GIL));
        if (known & STATE_GC || process->charged_ns[CHARGE_GC])
            find_heavy_gc(finder, process, blame_heaviest(blame, key, 0, CHARGE_GC));
        if (known & STATE_ON_CPU)
            find_hot_line(finder, process, blame_heaviest(blame, key, 0, CHARGE_CPU));
    }
}
