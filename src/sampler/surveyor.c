#include "sampler/surveyor.h"

#include <sched.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/worker.h"
#include "cpython/names.h"
#include "cpython/tasks.h"

/* After a job that took some CPU time, the surveyor lets that time pass so many times over. */
enum {
    CENSUS_REST = 20,
    NEW_NAMES_REST = 50,
    ALL_NAMES_REST = 3000,
    IDLE_REST = 2000,
};

#define FIRST_CENSUS_GAP_NS (10 * NS_PER_MS) /* it doubles, so that a short run gets several */
#define CENSUS_GAP_NS (100 * NS_PER_MS)
#define CENSUS_GAP_PER_TASK_NS (100 * NS_PER_US) /* or censuses would flood the history */
#define IDLE_GAP_NS NS_PER_S /* once the sampler has seen no loop at work for a while */
#define LONGEST_IDLE_GAP_NS (5 * NS_PER_S)
#define NAME_RETRY_NS (NS_PER_MS / 2) /* a thread gets its name just after its state */
#define ALL_NAMES_GAP_NS NS_PER_S
#define SHARED_WAKE_NS (100 * NS_PER_MS)

/* A job is done when it is due; or once it is allowed, if the sampler has asked for it. */
typedef struct {
    atomic_bool asked;
    int64_t allowed_ns, due_ns;
} Job;

struct Surveyor {
    Worker worker;
    Memory memory;
    Survey survey;
    Symbols *symbols;
    int64_t origin_ns;
    atomic_int cpu_to_avoid;
    int cpu_avoided;

    Job naming;
    Names names;
    int64_t name_retry_ns;

    Job counting;
    Loops *loops; /* both NULL until asyncio is found */
    Tasks *tasks;
    _Atomic(const Asyncio *) asyncio;
    int64_t census_gap_ns, calm_gap_ns;
    int64_t counted_ns; /* the time of the last census, in the run */
    bool had_tasks;
};

static void ask(Surveyor *surveyor, Job *job)
{
    if (!atomic_load_explicit(&job->asked, memory_order_relaxed)) {
        job->asked = true;
        worker_wake(&surveyor->worker);
    }
}

static int64_t next_time_ns(const Job *job)
{
    return job->asked ? MIN(job->allowed_ns, job->due_ns) : job->due_ns;
}

static void move_off_cpu(Surveyor *surveyor)
{
    int cpu = surveyor->cpu_to_avoid;
    cpu_set_t cpus;
    if (cpu == surveyor->cpu_avoided || sched_getaffinity(getpid(), sizeof cpus, &cpus) != 0)
        return;
    surveyor->cpu_avoided = cpu;
    if (cpu >= 0 && CPU_COUNT(&cpus) > 1)
        CPU_CLR((size_t)cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus); /* where it fails, any CPU will do */
}

static void name_threads(Surveyor *surveyor, int64_t now_ns, int64_t began_cpu_ns)
{
    Job *job = &surveyor->naming;
    bool all = now_ns + SHARED_WAKE_NS >= job->due_ns;
    job->asked = false;
    bool retry = names_survey(&surveyor->names, &surveyor->survey, all);
    int64_t cost_ns = clock_thread_cpu_ns() - began_cpu_ns;
    surveyor->name_retry_ns =
        retry ? MIN(MAX(2 * surveyor->name_retry_ns, NAME_RETRY_NS), SHARED_WAKE_NS / 4) : 0;
    job->allowed_ns = now_ns + MAX(cost_ns * (all ? 1 : NEW_NAMES_REST), surveyor->name_retry_ns);
    if (all)
        job->due_ns = now_ns + MAX(cost_ns * ALL_NAMES_REST, ALL_NAMES_GAP_NS);
    if (retry)
        job->asked = true;
}

/* Returns the number of tasks. */
static size_t take_census(Surveyor *surveyor, int64_t now_ns)
{
    Survey *survey = &surveyor->survey;
    if (!surveyor->loops) {
        surveyor->loops = loops_new(survey);
        surveyor->tasks = tasks_new(survey, surveyor->loops, surveyor->symbols, TASK_LIMIT);
        surveyor->census_gap_ns = FIRST_CENSUS_GAP_NS;
    }
    int64_t began_ns = clock_thread_cpu_ns();
    loops_update(surveyor->loops, survey);
    surveyor->asyncio = &surveyor->loops->asyncio;

    int64_t time_ns = (now_ns - surveyor->origin_ns) / NS_PER_US * NS_PER_US;
    time_ns = MAX(time_ns, surveyor->counted_ns + NS_PER_US);
    /* The first tasks appeared at some unknown time since the last look. */
    int64_t weight_ns = MIN(time_ns - surveyor->counted_ns,
                            surveyor->had_tasks ? INT64_MAX : surveyor->census_gap_ns);
    Tick tick = {.time_ns = time_ns, .weight_ns = weight_ns};
    Census *census = tasks_take_census(surveyor->tasks, tick);
    surveyor->counted_ns = time_ns;
    size_t count = census->tasks.count;
    /* A process that ends in mid-census would seem to have lost its tasks. */
    if ((count || surveyor->had_tasks) && !surveyor->memory.fatal_errno) {
        feed_count(survey->feed, COUNTER_CENSUSES, 1);
        feed_count(survey->feed, COUNTER_CENSUS_NS, (uint64_t)(clock_thread_cpu_ns() - began_ns));
        feed_post_census(survey->feed, census);
    } else {
        census_release(census);
    }
    surveyor->had_tasks = count > 0;
    return count;
}

static void count_tasks(Surveyor *surveyor, int64_t now_ns, int64_t began_cpu_ns)
{
    Job *job = &surveyor->counting;
    bool was_asked = atomic_exchange(&job->asked, false);
    size_t count = 0;
    if (surveyor->loops || modules_have_asyncio(&surveyor->survey.modules))
        count = take_census(surveyor, now_ns);
    int64_t cost_ns = clock_thread_cpu_ns() - began_cpu_ns;

    int64_t gap_ns = count || was_asked ? surveyor->census_gap_ns : 0;
    gap_ns = MAX(gap_ns, MAX(cost_ns * CENSUS_REST, (int64_t)count * CENSUS_GAP_PER_TASK_NS));
    job->allowed_ns = now_ns + gap_ns;
    if (count || was_asked)
        surveyor->census_gap_ns = MIN(2 * surveyor->census_gap_ns, CENSUS_GAP_NS);
    int64_t longer_ns = MIN(surveyor->calm_gap_ns + surveyor->calm_gap_ns / 4, IDLE_GAP_NS);
    surveyor->calm_gap_ns = was_asked ? gap_ns : MAX(gap_ns, longer_ns);
    int64_t idle_gap_ns = MIN(MAX(cost_ns * IDLE_REST, IDLE_GAP_NS), LONGEST_IDLE_GAP_NS);
    job->due_ns = now_ns + MAX(gap_ns, count ? surveyor->calm_gap_ns : idle_gap_ns);
}

static void *survey_until_stopped(void *argument)
{
    Surveyor *surveyor = argument;
    int64_t wake_ns;
    do {
        int64_t now_ns = clock_now_ns();
        bool count = now_ns >= next_time_ns(&surveyor->counting);
        bool name = now_ns >= next_time_ns(&surveyor->naming) ||
                    (count && now_ns + SHARED_WAKE_NS >= surveyor->naming.due_ns);
        if (count || name) {
            move_off_cpu(surveyor);
            survey_begin(&surveyor->survey);
        }
        if (name)
            name_threads(surveyor, now_ns, clock_thread_cpu_ns());
        if (count) {
            count_tasks(surveyor, clock_now_ns(), clock_thread_cpu_ns());
            surveyor->survey.feed->surveys++;
        }
        wake_ns = MIN(next_time_ns(&surveyor->naming), next_time_ns(&surveyor->counting));
    } while (!surveyor->memory.fatal_errno && worker_sleep_until(&surveyor->worker, wake_ns));
    return NULL;
}

Surveyor *surveyor_start(const Process *process, const Runtime *runtime, Symbols *symbols,
                         Feed *feed, int64_t origin_ns, Error *error)
{
    Surveyor *surveyor = alloc_zeroed(1, sizeof *surveyor);
    surveyor->memory = memory_of_process(process->pid);
    survey_init(&surveyor->survey, process, runtime, &surveyor->memory, feed);
    surveyor->symbols = symbols;
    surveyor->origin_ns = origin_ns;
    surveyor->cpu_to_avoid = surveyor->cpu_avoided = -1;
    surveyor->census_gap_ns = FIRST_CENSUS_GAP_NS;
    if (worker_start(&surveyor->worker, "surveyor", survey_until_stopped, surveyor, error))
        return surveyor;
    surveyor_stop(surveyor);
    return NULL;
}

void surveyor_stop(Surveyor *surveyor)
{
    if (!surveyor)
        return;
    worker_stop(&surveyor->worker);
    tasks_free(surveyor->tasks);
    loops_free(surveyor->loops);
    names_done(&surveyor->names);
    survey_done(&surveyor->survey);
    free(surveyor);
}

const Asyncio *surveyor_asyncio(const Surveyor *surveyor)
{
    return surveyor->asyncio;
}

void surveyor_notice_thread(Surveyor *surveyor)
{
    ask(surveyor, &surveyor->naming);
}

void surveyor_notice_asyncio(Surveyor *surveyor)
{
    ask(surveyor, &surveyor->counting);
}

void surveyor_avoid_cpu(Surveyor *surveyor, int cpu)
{
    atomic_store_explicit(&surveyor->cpu_to_avoid, cpu, memory_order_relaxed);
}
