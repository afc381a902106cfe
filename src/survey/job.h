/* One of the surveyor's recurring readings of a process. To add one, define a JobType in a file of
 * its own, and give it a line in SURVEY_JOBS. */
#pragma once

#include "base/clock.h"
#include "cpython/running.h"
#include "cpython/survey.h"
#include "store/feed.h"
#include "survey/sleeps.h"

/* Jobs that are due together run in this order. */
#define SURVEY_JOBS(X)                                                                             \
    X(JOB_GAUGES, gauges_job)                                                                      \
    X(JOB_GROWTH, growth_job)                                                                      \
    X(JOB_HEAP, heap_job)                                                                          \
    X(JOB_LINES, lines_job)                                                                        \
    X(JOB_DESCRIPTORS, descriptors_job)                                                            \
    X(JOB_THREAD_NAMES, thread_names_job)                                                          \
    X(JOB_THREAD_WAITS, thread_waits_job)                                                          \
    X(JOB_TASK_CENSUS, task_census_job)                                                            \
    /* end of SURVEY_JOBS */

#define JOB_ID(id, type) id,
typedef enum { SURVEY_JOBS(JOB_ID) JOB_COUNT } JobId;
#undef JOB_ID

typedef struct Surveyor Surveyor;

/* What all the jobs of a process share, whichever thread they are on. */
typedef struct {
    Surveyor *surveyor;
    Feed *feed;
    int64_t origin_ns;                /* the run's start on the clock */
    _Atomic(TaskHints *) task_hints;  /* for the sampler; it holds until the surveyor stops */
    int64_t gauges[GAUGE_KIND_COUNT]; /* as last read; for brief jobs alone */
    SleepQueue sleeps;
    int64_t calm_until_ns; /* likewise: the next reading of a process that hardly runs, or 0 */
} JobContext;

/* One run of a job. Times are on the clock. */
typedef struct {
    JobContext *context;
    Survey *survey; /* of the job's thread: the process and its memory */
    int64_t now_ns;
    bool asked;                  /* by surveyor_ask(), since the last run */
    bool due;                    /* or within `early_ns` of it */
    const atomic_bool *stopping; /* a long run polls it, and returns once it is set */
    int64_t began_cpu_ns;

    /* The job's schedule, kept from run to run. It runs again when it is due, or once that is
     * allowed if it has been asked for. */
    int64_t allowed_ns, due_ns;
} JobRun;

typedef struct {
    size_t state_bytes; /* of its private state, which starts zeroed and never moves */
    bool reads_objects; /* survey_begin() comes before its run */
    /* A slow job is first run when it is asked for, on a thread of its own that starts then. The
     * others share a thread, are first run at once, and must be brief. */
    bool is_slow;
    /* It is run this much before it is due if that is allowed and the thread is awake anyway: a
     * wake costs more than most readings. */
    int64_t early_ns;
    void (*run)(void *state, JobRun *run);
    void (*finish)(void *state, JobRun *run); /* optional: a last reading, as the surveyor stops */
    void (*done)(void *state);                /* optional; the job may never have run */
} JobType;

#define JOB_TYPE(id, type) extern const JobType type;
SURVEY_JOBS(JOB_TYPE)
#undef JOB_TYPE

/* The CPU time that this run has taken so far. A job rests for some multiple of it. */
static inline int64_t job_cost_ns(const JobRun *run)
{
    return clock_thread_cpu_ns() - run->began_cpu_ns;
}

/* The time in the run, in the whole microseconds that a recording keeps. */
static inline int64_t job_time_ns(const JobRun *run)
{
    return (run->now_ns - run->context->origin_ns) / NS_PER_US * NS_PER_US;
}

/* For a long run: follows the target if that has moved to another CPU. */
void job_keep_off_target_cpu(const JobRun *run);

/* Has the job run as soon as its schedule allows. For any thread; it takes no lock. */
void surveyor_ask(Surveyor *surveyor, JobId id);
