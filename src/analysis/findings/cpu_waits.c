/* Threads that are ready to run and get no CPU: throttled by a quota, or crowded out. */
#include "analysis/blame.h"
#include "analysis/findings/finder.h"

#define LEAST_WAITERS 0.25 /* threads waiting, on average */
#define CRITICAL_WAITERS 2
#define LEAST_THROTTLED_SHARE 0.05 /* of the time, for the quota to be the cause */
#define FULL_SHARE 0.85            /* of its CPUs, for the process to be what crowds them */

static int64_t latest(const ProcessEnd *end, GaugeKind gauge)
{
    const GaugeReading *reading = segment_gauge(end->newest, gauge);
    return reading ? reading->value : 0;
}

static void describe_cause(const Window *window, const ProcessEnd *end, Buffer *out)
{
    int64_t quota = latest(end, GAUGE_CPU_QUOTA);
    int64_t cpus = latest(end, GAUGE_CPU_COUNT);
    if (quota && window_gauge_rate(window, end, GAUGE_THROTTLED_NS) >= LEAST_THROTTLED_SHARE) {
        buffer_format(out, ": the container is throttled by its CPU quota of %.4g %s",
                      (double)quota / 1000, quota == 1000 ? "core" : "cores");
        return;
    }
    if (!cpus)
        return;
    bool fills = window_gauge_rate(window, end, GAUGE_CPU_NS) >= FULL_SHARE * (double)cpus;
    buffer_add_text(out, fills ? ": the process fills the " : ": other work crowds the ");
    if (cpus == 1)
        buffer_add_text(out, "one CPU that it may run on");
    else
        buffer_format(out, "%s CPUs that it may run on", text_count((uint64_t)cpus).text);
}

void find_cpu_waits(Finder *finder)
{
    const Blame *blame = finder_get(finder, &BLAME_STATISTIC);
    for (size_t at = 0; at < finder->window->ends.count; at++) {
        const ProcessEnd *end = &finder->window->ends.items[at];
        const ProcessBlame *process =
            map_find(&blame->processes, process_key(&end->newest->process));
        if (!(end->newest->capture.known_states & STATE_WAITS_CPU) || !process ||
            process->ticks < FEWEST_TICKS || process->elapsed_ns <= 0)
            continue;
        finder_checked(finder, "CPU waits");
        double waiters = (double)process->waits_cpu_ns / (double)process->elapsed_ns;
        if (waiters < LEAST_WAITERS)
            continue;
        Buffer cause = {0};
        describe_cause(finder->window, end, &cause);
        Finding finding = {.kind = "CPU waits",
                           .severity =
                               waiters >= CRITICAL_WAITERS ? SEVERITY_CRITICAL : SEVERITY_WARNING,
                           .score = waiters / (1 + waiters),
                           .evidence = EVIDENCE_THREADS,
                           .process = process->key};
        finder_add(finder, finding, 0, "Waiting for a CPU holds up %.1f threads on average%s.",
                   waiters, buffer_text(&cause));
        vec_done(&cause);
    }
}
