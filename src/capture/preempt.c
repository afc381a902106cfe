/* Holding a thread still by running on its CPU. A read is proved when the thread last ran on our
 * CPU, and we kept that CPU throughout. */
#include <sys/resource.h>

#include "capture/backend.h"

typedef struct {
    unsigned out_of_reach;
} Preempter;

static long own_switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* Without rseq the thread's CPU is not read with its frames, so it must also have had no turn. */
static bool has_not_run(const ReadRequest *request, const SchedStat *before)
{
    SchedStat after;
    return thread_schedstat(request->thread, &after) && after.turns == before->turns &&
           after.ran_ns == before->ran_ns;
}

static bool collect(void *state, const CaptureContext *context, const ReadRequest *request,
                    Observation *observation)
{
    Preempter *preempter = state;
    Copier *copier = context->copier;
    for (int attempt = 0; request->is_focus && attempt < 2; attempt++) {
        long switches = own_switches();
        int own_cpu = sched_getcpu();
        SchedStat before = {0};
        if (!copier->has_rseq)
            thread_schedstat(request->thread, &before);
        copier_copy(copier, request, false, true);
        if (!copier_walk(copier, request, observation))
            return true;
        int cpu = copier_thread_cpu(copier, request);
        if (cpu == own_cpu && (copier->has_rseq || has_not_run(request, &before)) &&
            own_switches() == switches) {
            if (!copier_accept_held(copier, request, observation))
                continue;
            observation->presence = PRESENCE_DISPLACED;
            placement_pin(context->placement, cpu);
            return true;
        }
        if (attempt || cpu < 0 || !copier_runs_python(copier, request))
            break;
        if (!placement_pin(context->placement, cpu)) {
            preempter->out_of_reach++;
            break;
        }
    }
    return false;
}

static void end_tick(void *state, const CaptureContext *context, BackendReport *report)
{
    Preempter *preempter = state;
    report->out_of_reach += preempter->out_of_reach;
    report->target_cpu = context->placement->pinned_cpu;
    preempter->out_of_reach = 0;
}

const CaptureBackend PREEMPT_BACKEND = {
    .state_bytes = sizeof(Preempter),
    .competes = true,
    .collect = collect,
    .end_tick = end_tick,
};
