/* Reads the names of new threads when the sampler asks, and now and then those of all. */
#include "cpython/names.h"
#include "survey/job.h"

/* After a run, the job lets its CPU time pass so many times over. */
enum { NEW_NAMES_REST = 50, ALL_NAMES_REST = 3000 };

#define FIRST_RETRY_NS (NS_PER_MS / 2) /* a thread gets its name just after its state */
#define LONGEST_RETRY_NS (25 * NS_PER_MS)
#define ALL_NAMES_GAP_NS NS_PER_S

typedef struct {
    Names names;
    int64_t retry_ns;
} NamesJob;

static void name_threads(void *state, JobRun *run)
{
    NamesJob *job = state;
    bool all = run->due;
    bool retry = names_survey(&job->names, run->survey, all);
    for (size_t at = 0; at < job->names.found.count; at++) {
        FoundName found = job->names.found.items[at];
        feed_post_name(run->context->feed, found.tid, job->names.texts.items + found.text);
    }
    int64_t cost_ns = job_cost_ns(run);
    job->retry_ns = retry ? MIN(MAX(2 * job->retry_ns, FIRST_RETRY_NS), LONGEST_RETRY_NS) : 0;
    run->allowed_ns = run->now_ns + MAX(cost_ns * (all ? 1 : NEW_NAMES_REST), job->retry_ns);
    if (all)
        run->due_ns = run->now_ns + MAX(cost_ns * ALL_NAMES_REST, ALL_NAMES_GAP_NS);
    if (retry)
        surveyor_ask(run->context->surveyor, JOB_THREAD_NAMES);
}

static void release(void *state)
{
    NamesJob *job = state;
    names_done(&job->names);
}

const JobType thread_names_job = {
    .state_bytes = sizeof(NamesJob),
    .reads_objects = true,
    .early_ns = 100 * NS_PER_MS,
    .run = name_threads,
    .done = release,
};
