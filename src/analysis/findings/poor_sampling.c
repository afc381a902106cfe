/* Samples that are too few, or too often incomplete, to trust. */
#include "analysis/blame.h"
#include "analysis/findings/finder.h"

#define DEGRADED_SHARE 0.2 /* of the samples, or of those of busy threads */
#define UNSEEN_SHARE 0.5   /* of the time, in gaps between ticks */
#define SHORTEST_SPARSE_NS NS_PER_S

static Finding in_health(const char *kind, double score)
{
    return (Finding){
        .kind = kind, .severity = SEVERITY_WARNING, .score = score, .evidence = EVIDENCE_HEALTH};
}

static bool is_passive(const Window *window)
{
    for (size_t at = 0; at < window->ends.count; at++)
        if (window->ends.items[at].newest->capture.method == CAPTURE_PASSIVE)
            return true;
    return false;
}

static void find_degraded(Finder *finder, const ProcessBlame *all)
{
    double of_all = share_of(all->degraded_samples, all->samples);
    /* Idle threads are easy to read, and would hide the trouble with the few that matter. */
    double of_busy = share_of(all->degraded_busy_samples, all->busy_samples);
    bool by_busy = all->busy_samples >= FEWEST_TICKS && of_busy > of_all;
    double share = by_busy ? of_busy : of_all;
    if (all->ticks >= FEWEST_TICKS && share >= DEGRADED_SHARE)
        finder_add(
            finder, in_health("degraded", share), 0,
            "%.0f%% of the samples%s could be read only in part, so the shares may mislead.%s",
            100 * share, by_busy ? " of busy threads" : "",
            is_passive(finder->window) ? " Key b, or --blocking, stops threads to read them whole."
                                       : "");
}

static void find_sparse(Finder *finder, const ProcessBlame *all)
{
    int64_t length_ns = finder->window->end_ns - finder->window->start_ns;
    double unseen = 1 - share_of(all->elapsed_ns, all->span_ns);
    if (length_ns < SHORTEST_SPARSE_NS || all->span_ns < SHORTEST_SPARSE_NS)
        return;
    if (unseen >= UNSEEN_SHARE)
        finder_add(finder, in_health("sparse", unseen), 0,
                   "The sampler was held up for %.0f%% of the time, so the shares may mislead.",
                   100 * unseen);
    else if (all->ticks < FEWEST_TICKS)
        finder_add(finder, in_health("sparse", unseen), 0,
                   "Only %s ticks in %s are too few to trust: sample faster or for longer.",
                   text_count((uint64_t)all->ticks).text, text_duration(length_ns).text);
}

void find_poor_sampling(Finder *finder)
{
    const Blame *blame = finder_get(finder, &BLAME_STATISTIC);
    ProcessBlame all = {0};
    for (size_t at = 0; at < blame->processes.count; at++) {
        const ProcessBlame *process = &blame->processes.items[at].value;
        all.ticks += process->ticks;
        all.span_ns += process->span_ns;
        all.elapsed_ns += process->elapsed_ns;
        all.samples += process->samples;
        all.degraded_samples += process->degraded_samples;
        all.busy_samples += process->busy_samples;
        all.degraded_busy_samples += process->degraded_busy_samples;
    }
    find_degraded(finder, &all);
    find_sparse(finder, &all);
}
