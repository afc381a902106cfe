#include "survey/surveyor.h"

#include <sched.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/worker.h"

#define JOB_ENTRY(id, type) [id] = &(type),
static const JobType *const JOB_TYPES[JOB_COUNT] = {SURVEY_JOBS(JOB_ENTRY)};

/* A thread that runs jobs: the main one has all the brief jobs, and any other has one slow job. */
typedef struct {
    Surveyor *surveyor;
    Worker worker;
    Memory memory;
    Survey survey;
    int cpu_avoided;
} Runner;

typedef struct {
    atomic_bool asked;
    _Atomic(Runner *) runner; /* NULL for a slow job that has not been asked for */
    JobRun run;
    void *state;
} Job;

struct Surveyor {
    JobContext context;
    Runner main;
    atomic_int cpu_to_avoid;
    Job jobs[JOB_COUNT];
};

void surveyor_ask(Surveyor *surveyor, JobId id)
{
    Job *job = &surveyor->jobs[id];
    if (atomic_load_explicit(&job->asked, memory_order_relaxed))
        return;
    job->asked = true;
    Runner *runner = job->runner;
    worker_wake(runner ? &runner->worker : &surveyor->main.worker);
}

static int64_t next_time_ns(const Job *job)
{
    return job->asked ? MIN(job->run.allowed_ns, job->run.due_ns) : job->run.due_ns;
}

static void move_off_cpu(Runner *runner)
{
    int cpu = runner->surveyor->cpu_to_avoid;
    cpu_set_t cpus;
    if (cpu == runner->cpu_avoided || sched_getaffinity(getpid(), sizeof cpus, &cpus) != 0)
        return;
    runner->cpu_avoided = cpu;
    if (cpu >= 0 && CPU_COUNT(&cpus) > 1)
        CPU_CLR((size_t)cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus); /* where it fails, any CPU will do */
}

void job_keep_off_target_cpu(const JobRun *run)
{
    move_off_cpu((Runner *)((char *)run->survey - offsetof(Runner, survey)));
}

static JobRun *begin_run(Job *job, const JobType *type)
{
    JobRun *run = &job->run;
    Runner *runner = job->runner;
    run->context = &runner->surveyor->context;
    run->survey = &runner->survey;
    run->stopping = &runner->worker.stopping;
    run->now_ns = clock_now_ns();
    run->asked = atomic_exchange(&job->asked, false);
    run->due = run->now_ns + type->early_ns >= run->due_ns;
    run->began_cpu_ns = clock_thread_cpu_ns();
    return run;
}

/* Returns when the runner's next job is to run. */
static int64_t next_wake_ns(const Runner *runner)
{
    int64_t wake_ns = INT64_MAX;
    const Surveyor *surveyor = runner->surveyor;
    for (JobId id = 0; id < JOB_COUNT; id++) {
        const Job *job = &surveyor->jobs[id];
        if (job->runner != runner)
            continue;
        /* While a process is calm, the routine readings of it share one wake. */
        bool is_routine = runner == &surveyor->main && !job->asked &&
                          job->run.due_ns - job->run.now_ns >= NS_PER_S;
        int64_t time_ns = next_time_ns(job);
        wake_ns =
            MIN(wake_ns, is_routine ? MAX(time_ns, surveyor->context.calm_until_ns) : time_ns);
    }
    return wake_ns;
}

static void run_due_jobs(Runner *runner)
{
    int64_t now_ns = clock_now_ns();
    if (now_ns < next_wake_ns(runner))
        return;
    move_off_cpu(runner);
    bool has_begun = false;
    for (JobId id = 0; id < JOB_COUNT; id++) {
        Job *job = &runner->surveyor->jobs[id];
        const JobType *type = JOB_TYPES[id];
        if (job->runner != runner)
            continue;
        int64_t earliest_ns = MAX(job->run.allowed_ns, job->run.due_ns - type->early_ns);
        if (now_ns < MIN(earliest_ns, next_time_ns(job)))
            continue;
        if (type->reads_objects && !has_begun) {
            survey_begin(&runner->survey);
            has_begun = true;
        }
        type->run(job->state, begin_run(job, type));
    }
}

static void runner_init(Runner *runner, Surveyor *surveyor, const Process *process,
                        const Runtime *runtime)
{
    runner->surveyor = surveyor;
    runner->memory = memory_of_process(process->pid);
    runner->cpu_avoided = -1;
    survey_init(&runner->survey, process, runtime, &runner->memory);
}

static void *run_slow_job(void *argument)
{
    Runner *runner = argument;
    do
        run_due_jobs(runner);
    while (!runner->memory.fatal_errno &&
           worker_sleep_until(&runner->worker, next_wake_ns(runner)));
    return NULL;
}

/* A thread that cannot be started now is tried again at the next wake. */
static void start_slow_jobs(Surveyor *surveyor)
{
    const Survey *survey = &surveyor->main.survey;
    for (JobId id = 0; id < JOB_COUNT; id++) {
        Job *job = &surveyor->jobs[id];
        if (!JOB_TYPES[id]->is_slow || !job->asked)
            continue;
        Runner *runner = job->runner;
        if (!runner) {
            runner = alloc_zeroed(1, sizeof *runner);
            runner_init(runner, surveyor, survey->process, survey->runtime);
            job->runner = runner;
        }
        if (!runner->worker.started)
            worker_start(&runner->worker, "surveyor-slow", run_slow_job, runner, NULL);
    }
}

static void *run_brief_jobs(void *argument)
{
    Runner *runner = argument;
    do {
        run_due_jobs(runner);
        start_slow_jobs(runner->surveyor);
    } while (!runner->memory.fatal_errno &&
             worker_sleep_until(&runner->worker, next_wake_ns(runner)));
    return NULL;
}

Surveyor *surveyor_start(const Process *process, const Runtime *runtime, Feed *feed,
                         int64_t origin_ns, Error *error)
{
    Surveyor *surveyor = alloc_zeroed(1, sizeof *surveyor);
    surveyor->context.surveyor = surveyor;
    surveyor->context.feed = feed;
    surveyor->context.origin_ns = origin_ns;
    surveyor->cpu_to_avoid = -1;
    runner_init(&surveyor->main, surveyor, process, runtime);
    for (JobId id = 0; id < JOB_COUNT; id++) {
        surveyor->jobs[id].state = alloc_zeroed(1, JOB_TYPES[id]->state_bytes);
        surveyor->jobs[id].runner = JOB_TYPES[id]->is_slow ? NULL : &surveyor->main;
    }
    if (worker_start(&surveyor->main.worker, "surveyor", run_brief_jobs, &surveyor->main, error))
        return surveyor;
    surveyor_stop(surveyor);
    return NULL;
}

void surveyor_stop(Surveyor *surveyor)
{
    if (!surveyor)
        return;
    worker_stop(&surveyor->main.worker); /* first, since it starts the others */
    for (JobId id = 0; id < JOB_COUNT; id++) {
        Job *job = &surveyor->jobs[id];
        Runner *runner = job->runner;
        if (runner)
            worker_stop(&runner->worker);
        if (runner && JOB_TYPES[id]->finish)
            JOB_TYPES[id]->finish(job->state, begin_run(job, JOB_TYPES[id]));
    }
    for (JobId id = 0; id < JOB_COUNT; id++) {
        Job *job = &surveyor->jobs[id];
        Runner *runner = job->runner;
        if (JOB_TYPES[id]->done)
            JOB_TYPES[id]->done(job->state);
        free(job->state);
        if (runner && runner != &surveyor->main) {
            survey_done(&runner->survey);
            free(runner);
        }
    }
    survey_done(&surveyor->main.survey);
    vec_done(&surveyor->context.sleeps.notices);
    free(surveyor);
}

TaskHints *surveyor_task_hints(const Surveyor *surveyor)
{
    return surveyor->context.task_hints;
}

void surveyor_notice_thread(Surveyor *surveyor)
{
    surveyor_ask(surveyor, JOB_THREAD_NAMES);
}

void surveyor_notice_tasks(Surveyor *surveyor)
{
    surveyor_ask(surveyor, JOB_TASK_CENSUS);
}

void surveyor_notice_sleeps(Surveyor *surveyor, SleepNotices *notices)
{
    SleepQueue *queue = &surveyor->context.sleeps;
    if (pthread_mutex_trylock(&queue->lock) != 0)
        return;
    if (queue->notices.count < SLEEP_QUEUE_LIMIT) {
        for (size_t at = 0; at < notices->count; at++)
            vec_push(&queue->notices, notices->items[at]);
        notices->count = 0;
    }
    pthread_mutex_unlock(&queue->lock);
    if (!queue->is_expected)
        surveyor_ask(surveyor, JOB_THREAD_WAITS);
}

void surveyor_notice_no_sleep(Surveyor *surveyor)
{
    atomic_store_explicit(&surveyor->context.feed->has_first_waits, true, memory_order_relaxed);
}

void surveyor_avoid_cpu(Surveyor *surveyor, int cpu)
{
    atomic_store_explicit(&surveyor->cpu_to_avoid, cpu, memory_order_relaxed);
}
