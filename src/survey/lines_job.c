/* Charges newly touched pages to the stacks that touched them. It follows page faults from when
 * growth_job.c first asks, posts an inventory at each later ask, and stops when none comes. */
#include <unistd.h>

#include "cpython/fault_stacks.h"
#include "survey/job.h"
#include "survey/touched_pages.h"
#include "target/proc_text.h"

enum {
    RECORDS_PER_S = 2000,
    PAGE_LIMIT = 1 << 18,
    SYMBOLS_BYTES = 16 << 20,
    FOLLOWED_PROCESSES = 8,
};

#define DRAIN_GAP_NS (100 * NS_PER_MS) /* code may be freed before its frames are decoded */
#define UNASKED_LIMIT_NS (300 * NS_PER_S)

typedef struct {
    PageFaults *faults; /* the rest is set with it */
    PageSource *pages;
    Symbols *symbols; /* its own: an inventory holds no ids */
    CodeCache *codes;
    Survey *survey;
    HeapDemand *demand;
    TouchedPages touched;
    int64_t began_ns, asked_ns;
    uint64_t faults_before;
} LinesJob;

static void on_fault(void *context, const FaultRecord *record)
{
    LinesJob *job = context;
    StackId stack = fault_stack_decode(&job->survey->runtime->layout, job->codes,
                                       job->survey->direct, job->symbols, record);
    touched_pages_add(&job->touched, record->page, stack, record->weight);
}

static uint64_t count_all_faults(const Process *process)
{
    ProcStat stat;
    return proc_stat_of(process->pid, &stat) ? stat.page_faults : 0;
}

static void stop_following(void *state)
{
    LinesJob *job = state;
    if (job->demand)
        job->demand->followed_count--;
    page_faults_close(job->faults);
    pages_close(job->pages);
    if (job->codes)
        code_cache_free(job->codes);
    symbols_free(job->symbols);
    touched_pages_done(&job->touched);
    *job = (LinesJob){0};
}

static bool start_following(LinesJob *job, const JobRun *run, Error *error)
{
    Survey *survey = job->survey = run->survey;
    job->demand = run->context->feed->heap_demand;
    if (job->demand->followed_count++ >= FOLLOWED_PROCESSES)
        return error_set(error, "page faults are followed in %d processes at most",
                         FOLLOWED_PROCESSES);
    if (!job->demand->may_use_kernel)
        return error_set(error, "page faults are followed only with --capture auto or kernel");
    FaultChain chain = fault_stack_chain(&survey->runtime->layout);
    job->faults = page_faults_open(&chain, on_fault, job, error);
    job->pages = job->faults ? pages_open(survey->process, error) : NULL;
    if (!job->pages)
        return false;
    job->symbols = symbols_new(SYMBOLS_BYTES);
    job->codes = code_cache_new(&survey->runtime->layout, survey->direct, job->symbols, false);
    job->began_ns = run->now_ns;
    job->faults_before = count_all_faults(survey->process);
    page_faults_drain(job->faults, RECORDS_PER_S * DRAIN_GAP_NS / NS_PER_S);
    return true;
}

static bool watch_threads(LinesJob *job, Error *error)
{
    Survey *survey = job->survey;
    const Layout *layout = &survey->runtime->layout;
    InterpreterList interpreters = {0};
    ThreadList threads = {0};
    VEC(FaultThread) wanted = {0};
    bool is_whole = interpreters_read(survey->runtime, survey->direct, &interpreters);
    /* Oldest first. A thread that has entered another interpreter keeps its first state. */
    SET(pid_t) tids = {0};
    for (size_t index = interpreters.count; index--;) {
        is_whole &=
            interpreter_read_threads(layout, survey->direct, &interpreters.items[index], &threads);
        for (size_t at = threads.count; at--;) {
            pid_t tid = survey_tid(survey, &threads.items[at]);
            if (tid && map_add(&tids, tid) && process_has_thread(survey->process, tid))
                vec_push(&wanted,
                         (FaultThread){tid, fault_stack_start(layout, threads.items[at].address)});
        }
    }
    bool ok = !is_whole || page_faults_watch(job->faults, wanted.items, wanted.count, error);
    map_done(&tids);
    vec_done(&wanted);
    vec_done(&threads);
    vec_done(&interpreters);
    return ok;
}

static void post(const JobRun *run, Inventory *inventory)
{
    inventory->time_ns = job_time_ns(run);
    /* The pages of a process that has ended would all seem to have been freed. */
    if (process_is_current(run->survey->process))
        feed_post_inventory(run->context->feed, inventory);
    else
        inventory_release(inventory);
}

static void drain(LinesJob *job, const JobRun *run, bool with_inventory)
{
    code_cache_begin_round(job->codes);
    page_faults_drain(job->faults, RECORDS_PER_S * DRAIN_GAP_NS / NS_PER_S);
    if (!with_inventory && job->touched.pages.count < PAGE_LIMIT)
        return;
    FaultControl *control = page_faults_control(job->faults);
    Inventory *lines =
        touched_pages_take_inventory(&job->touched, control->shift, job->pages, job->symbols);
    if (job->touched.pages.count >= PAGE_LIMIT / 2)
        control->shift++;
    uint64_t all = count_all_faults(run->survey->process) - job->faults_before;
    lines->totals[TOTAL_COUNT] = control->seen - MIN(control->lost, control->seen);
    lines->totals[TOTAL_UNREAD] = all - MIN(lines->totals[TOTAL_COUNT], all);
    lines->totals[TOTAL_LENGTH_NS] = (uint64_t)(run->now_ns - job->began_ns);
    post(run, lines);
}

static void follow_faults(void *state, JobRun *run)
{
    LinesJob *job = state;
    Error error;
    bool is_new = !job->faults;
    run->due_ns = INT64_MAX;
    if ((is_new && !start_following(job, run, &error)) || !watch_threads(job, &error)) {
        stop_following(job);
        Inventory *failed = inventory_new(INVENTORY_LINES);
        failed->failure = inventory_add_text(failed, error.text);
        post(run, failed);
        run->allowed_ns = run->now_ns + UNASKED_LIMIT_NS;
        return;
    }
    job->asked_ns = run->asked ? run->now_ns : job->asked_ns;
    drain(job, run, run->asked);
    if (run->now_ns - job->asked_ns > UNASKED_LIMIT_NS)
        stop_following(job);
    else
        run->due_ns = run->now_ns + MAX(DRAIN_GAP_NS, 10 * job_cost_ns(run));
}

static void post_last(void *state, JobRun *run)
{
    LinesJob *job = state;
    if (job->faults)
        drain(job, run, true);
}

const JobType lines_job = {
    .state_bytes = sizeof(LinesJob),
    .is_slow = true,
    .run = follow_faults,
    .finish = post_last,
    .done = stop_following,
};
