/* Takes censuses of tasks: often while the sampler sees a loop at work, and seldom otherwise. */
#include "cpython/tasks.h"
#include "survey/job.h"
#include "survey/waits/task_waits.h"

/* After a run, the job lets its CPU time pass so many times over. */
enum { CENSUS_REST = 20, SETTLED_REST = 100, IDLE_REST = 2000 };

#define FIRST_CENSUS_GAP_NS (10 * NS_PER_MS) /* it doubles, so that a short run gets several */
#define CENSUS_GAP_NS (100 * NS_PER_MS)
#define CENSUS_GAP_PER_TASK_NS (100 * NS_PER_US) /* or censuses would flood the history */
/* Once a run has lasted a while, a dear census comes only about as often as the screen needs. */
#define SETTLED_NS (3 * NS_PER_S)
#define LONGEST_SETTLED_GAP_NS (500 * NS_PER_MS)
#define IDLE_GAP_NS NS_PER_S /* once the sampler has seen no loop at work for a while */
#define LONGEST_IDLE_GAP_NS (5 * NS_PER_S)

typedef struct {
    Tasks *tasks; /* NULL until some runtime is imported */
    Symbols *symbols;
    TaskWaits waits;
    int64_t census_gap_ns, calm_gap_ns;
    int64_t counted_ns; /* the time of the last census, in the run */
    bool had_tasks;
} CensusJob;

/* Returns the number of tasks. */
static size_t take_census(CensusJob *job, JobRun *run)
{
    Survey *survey = run->survey;
    if (feed_renew_symbols(run->context->feed, &job->symbols) && job->tasks)
        tasks_set_symbols(job->tasks, job->symbols);
    if (!job->tasks) {
        job->tasks = tasks_new(survey, job->symbols, TASK_LIMIT);
        job->census_gap_ns = FIRST_CENSUS_GAP_NS;
    }
    int64_t began_ns = clock_thread_cpu_ns();

    int64_t time_ns = MAX(job_time_ns(run), job->counted_ns + NS_PER_US);
    /* The first tasks appeared at some unknown time since the last look. */
    int64_t weight_ns =
        MIN(time_ns - job->counted_ns, job->had_tasks ? INT64_MAX : job->census_gap_ns);
    Tick tick = {.time_ns = time_ns, .weight_ns = weight_ns};
    Counters losses = {0};
    Census *census = tasks_take_census(job->tasks, tick, &losses);
    task_waits_add(&job->waits, survey, job->tasks, census, job->symbols);
    run->context->task_hints = tasks_hints(job->tasks);
    for (Counter counter = 0; counter < COUNTER_COUNT; counter++)
        feed_count(run->context->feed, counter, losses.of[counter]);
    job->counted_ns = time_ns;
    size_t count = census->tasks.count;
    /* A process that ends in mid-census would seem to have lost its tasks. */
    if ((count || job->had_tasks || *census->unfit) && !survey->direct->fatal_errno) {
        feed_count(run->context->feed, COUNTER_CENSUSES, 1);
        feed_count(run->context->feed, COUNTER_CENSUS_NS,
                   (uint64_t)(clock_thread_cpu_ns() - began_ns));
        feed_post_census(run->context->feed, census, job->symbols);
    } else {
        census_release(census);
    }
    job->had_tasks = count > 0;
    return count;
}

static void count_tasks(void *state, JobRun *run)
{
    CensusJob *job = state;
    size_t count = 0;
    if (job->tasks || tasks_may_exist(&run->survey->modules))
        count = take_census(job, run);
    int64_t cost_ns = job_cost_ns(run);

    int64_t gap_ns = count || run->asked ? MAX(job->census_gap_ns, FIRST_CENSUS_GAP_NS) : 0;
    job->census_gap_ns = MAX(job->census_gap_ns, MIN(2 * gap_ns, CENSUS_GAP_NS));
    gap_ns = MAX(gap_ns, MAX(cost_ns * CENSUS_REST, (int64_t)count * CENSUS_GAP_PER_TASK_NS));
    if (job->counted_ns > SETTLED_NS)
        gap_ns = MAX(gap_ns, MIN(cost_ns * SETTLED_REST, LONGEST_SETTLED_GAP_NS));
    run->allowed_ns = run->now_ns + gap_ns;
    int64_t longer_ns = MIN(job->calm_gap_ns + job->calm_gap_ns / 4, IDLE_GAP_NS);
    job->calm_gap_ns = run->asked ? gap_ns : MAX(gap_ns, longer_ns);
    int64_t idle_gap_ns = MIN(MAX(cost_ns * IDLE_REST, IDLE_GAP_NS), LONGEST_IDLE_GAP_NS);
    run->due_ns = run->now_ns + MAX(gap_ns, count ? job->calm_gap_ns : idle_gap_ns);
    run->context->feed->surveys++;
}

static void release(void *state)
{
    CensusJob *job = state;
    task_waits_done(&job->waits);
    tasks_free(job->tasks);
    symbols_free(job->symbols);
}

const JobType task_census_job = {
    .state_bytes = sizeof(CensusJob),
    .reads_objects = true,
    .run = count_tasks,
    .done = release,
};
