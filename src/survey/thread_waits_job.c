/* Answers the sampler's notices of sleeping threads, in batches, and keeps an eye on the waits that
 * may turn out to be hangs. A thread that waits for work is read once. */
#include "model/wait_text.h"
#include "survey/job.h"
#include "survey/waits/deadlocks.h"

#define BATCH_GAP_NS (50 * NS_PER_MS)
#define BEFORE_SEAL_NS (4 * NS_PER_MS) /* a batch ends just before each segment does */
#define LONGEST_CHECK_GAP_NS NS_PER_S
#define YOUNG_NS (200 * NS_PER_MS)
#define CREDIT_NS NS_PER_S /* of rest, which a burst of work may skip */

enum { REST = 50, AGE_TO_GAP = 2, EARLY_BATCHES = 5, HOLDER_BATCHES = 3 };

typedef struct {
    Symbols *symbols; /* an owned reference */
    Sleepers sleepers;
    SleepNotices notices, ended;
    SleeperList to_read;
    WaitAnswers answers;
    int64_t rested_ns;
    uint64_t batches;
} WaitsJob;

static void take_notices(WaitsJob *job, SleepQueue *queue)
{
    job->notices.count = job->ended.count = 0;
    pthread_mutex_lock(&queue->lock);
    SleepNotices taken = queue->notices;
    queue->notices = job->notices;
    pthread_mutex_unlock(&queue->lock);
    job->notices = taken;
    Sleepers *sleepers = &job->sleepers;
    for (size_t at = 0; at < taken.count; at++) {
        const SleepNotice *notice = &taken.items[at];
        Sleeper *sleeper = map_slot(&sleepers->by_tid, notice->tid);
        if (sleeper->notice.serial && !sleeper->is_answered)
            vec_push(&job->ended, sleeper->notice);
        /* The count of its turns will show whether this is the same sleep. */
        *sleeper =
            (Sleeper){.notice = *notice, .turns = sleeper->turns, .since_ns = sleeper->since_ns};
        map_remove(&sleepers->waits.namer.holding_nothing, notice->tid);
        if (!notice->serial)
            map_remove(&sleepers->by_tid, notice->tid);
    }
}

static bool may_become_hang(const WaitsJob *job, const Sleeper *sleeper)
{
    const Wait *wait = &sleeper->wait;
    return wait_can_be_stuck(job->symbols, wait) || wait->flags & WAIT_DEADLOCKED ||
           (wait->kind == WAIT_FUTURE && sleeper->notice.site.in_job);
}

/* Whether the wait can change while its thread sleeps on. */
static bool needs_rereading(WaitsJob *job, const Sleeper *sleeper)
{
    const Wait *wait = &sleeper->wait;
    if (wait->kind == WAIT_FILE_LOCK || wait->flags & WAIT_UNACCEPTED ||
        (wait->kind == WAIT_SOCKET && !wait->on && sleeper->notice.call.id >= 0))
        return true;
    if (wait->flags & WAIT_STARVED ||
        (wait->kind != WAIT_LOCK && wait->kind != WAIT_IMPORT && wait->kind != WAIT_FUTURE))
        return false;
    const Sleeper *holder = map_find(&job->sleepers.by_tid, (pid_t)wait->holder);
    return !holder || !holder->is_read || holder->since_ns > sleeper->read_ns;
}

/* Most sleeps are soon over, and reading their threads would add nothing but a length. It adds a
 * lock's holder too, which is dear, so only some batches seek that. */
static bool answer_unread(WaitsJob *job, Sleeper *sleeper)
{
    Wait wait = thread_wait_of_past(&job->sleepers.waits, &sleeper->notice);
    bool is_enough = wait.flags & WAIT_IDLE || wait.kind == WAIT_SLEEP || wait.kind == WAIT_POLL ||
                     (wait.on && (wait.kind != WAIT_LOCK || job->batches % HOLDER_BATCHES));
    if (is_enough)
        sleeper->wait = wait;
    return is_enough;
}

static void choose_readings(WaitsJob *job, int64_t now_ns, bool all)
{
    job->to_read.count = 0;
    for (size_t at = 0; at < job->sleepers.by_tid.count; at++) {
        Sleeper *sleeper = &job->sleepers.by_tid.items[at].value;
        if (!all && sleeper->due_ns > now_ns)
            continue;
        sleeper->has_news = true;
        sleeper->is_put_off = !all && !sleeper->is_answered && !sleeper->notice.is_first &&
                              now_ns - sleeper->notice.time_ns < YOUNG_NS &&
                              answer_unread(job, sleeper);
        if (sleeper->is_put_off)
            continue;
        if (all || !sleeper_has_slept_on(&job->sleepers, sleeper) || needs_rereading(job, sleeper))
            vec_push(&job->to_read, sleeper);
    }
}

static void add_answer(WaitsJob *job, const JobRun *run, const Sleeper *sleeper)
{
    int64_t origin_ns = run->context->origin_ns;
    vec_push(&job->answers,
             (WaitAnswer){.serial = sleeper->notice.serial,
                          .from_ns = sleeper->is_answered ? job_time_ns(run) : INT64_MIN,
                          .since_ns = sleeper->since_ns - origin_ns,
                          .proved_ns = sleeper->proved_ns - origin_ns,
                          .wait = symbols_intern_wait(job->symbols, sleeper->wait)});
}

/* The first time, no earlier than this, that is just before a multiple of `step_ns` in the run. */
static int64_t aligned(const JobRun *run, int64_t time_ns, int64_t step_ns)
{
    int64_t start_ns = run->context->origin_ns - BEFORE_SEAL_NS;
    return start_ns + (time_ns - start_ns + step_ns - 1) / step_ns * step_ns;
}

static int64_t next_check_ns(const WaitsJob *job, const JobRun *run, Sleeper *sleeper)
{
    if (sleeper->is_put_off)
        return aligned(run, sleeper->notice.time_ns + YOUNG_NS, BATCH_GAP_NS);
    sleeper->failed_reads = sleeper->is_read ? 0 : MIN(sleeper->failed_reads + 1, 8);
    if (!may_become_hang(job, sleeper) && (sleeper->is_read || sleeper->failed_reads > 2))
        return INT64_MAX;
    int64_t gap_ns = (run->now_ns - MIN(sleeper->notice.time_ns,
                                        sleeper->is_read ? sleeper->since_ns : INT64_MAX)) /
                     AGE_TO_GAP;
    return gap_ns >= LONGEST_CHECK_GAP_NS
               ? aligned(run, run->now_ns + BATCH_GAP_NS, LONGEST_CHECK_GAP_NS)
               : aligned(run, run->now_ns + MAX(gap_ns, 1), BATCH_GAP_NS);
}

/* Returns when the next check is due. */
static int64_t post_answers(WaitsJob *job, const JobRun *run)
{
    int64_t due_ns = INT64_MAX;
    job->answers.count = 0;
    for (size_t at = 0; at < job->ended.count; at++) {
        const SleepNotice *notice = &job->ended.items[at];
        add_answer(job, run,
                   &(Sleeper){.notice = *notice,
                              .wait = thread_wait_of_past(&job->sleepers.waits, notice)});
    }
    for (size_t at = 0; at < job->sleepers.by_tid.count; at++) {
        Sleeper *sleeper = &job->sleepers.by_tid.items[at].value;
        if (sleeper->has_news) {
            add_answer(job, run, sleeper);
            sleeper->is_answered = true;
            sleeper->has_news = false;
            sleeper->due_ns = next_check_ns(job, run, sleeper);
        }
        due_ns = MIN(due_ns, sleeper->due_ns);
    }
    if (job->answers.count)
        feed_post_waits(run->context->feed, &job->answers, job->symbols);
    return due_ns;
}

static void answer_notices(WaitsJob *job, JobRun *run, bool is_last)
{
    Survey *survey = run->survey;
    SleepQueue *queue = &run->context->sleeps;
    queue->is_expected = false;
    take_notices(job, queue);
    run->due_ns = INT64_MAX;
    if (!job->notices.count && !job->sleepers.by_tid.count)
        return;
    if (!job->symbols)
        job->sleepers.files = thread_files_of(survey->process);
    WaitNamer *namer = &job->sleepers.waits.namer;
    int64_t lookup_cpu_ns = namer->descriptors.lookup_cpu_ns;
    bool is_new_table = feed_renew_symbols(run->context->feed, &job->symbols);
    objects_forget(&survey->objects);
    block_cache_clear(&survey->cache);
    wait_namer_begin_round(namer, survey, job->symbols);
    for (size_t at = 0; is_last && at < job->sleepers.by_tid.count; at++) {
        Sleeper *sleeper = &job->sleepers.by_tid.items[at].value;
        sleeper->notice.is_first |= !sleeper->is_answered; /* so that it is read at once */
    }
    choose_readings(job, run->now_ns, is_new_table);
    if (job->to_read.count)
        sleepers_read(&job->sleepers, &job->to_read, survey, job->symbols);
    if (job->to_read.count || job->notices.count)
        deadlocks_mark(&job->sleepers, survey, job->symbols);
    int64_t check_ns = post_answers(job, run);
    run->context->feed->has_first_waits = true;

    int64_t cost_ns = job_cost_ns(run);
    feed_count(run->context->feed, COUNTER_WAIT_NS, (uint64_t)cost_ns);
    cost_ns -= namer->descriptors.lookup_cpu_ns - lookup_cpu_ns; /* those have their own limit */
    job->rested_ns = MAX(job->rested_ns, run->now_ns - CREDIT_NS) + cost_ns * REST;
    /* Early batches come sooner and put off their rest, since a descriptor explains only sleeps
     * after its first sight. */
    run->allowed_ns = job->batches++ < EARLY_BATCHES
                          ? aligned(run, run->now_ns + 1, BATCH_GAP_NS / EARLY_BATCHES)
                          : aligned(run, MAX(job->rested_ns, run->now_ns + 1), BATCH_GAP_NS);
    run->due_ns = job->notices.count ? run->allowed_ns : MAX(check_ns, run->allowed_ns);
    queue->is_expected = job->notices.count > 0;
}

static void answer_batch(void *state, JobRun *run)
{
    answer_notices(state, run, false);
}

static void answer_last(void *state, JobRun *run)
{
    answer_notices(state, run, true);
}

static void release(void *state)
{
    WaitsJob *job = state;
    sleepers_done(&job->sleepers);
    vec_done(&job->notices);
    vec_done(&job->ended);
    vec_done(&job->to_read);
    vec_done(&job->answers);
    symbols_free(job->symbols);
}

const JobType thread_waits_job = {
    .state_bytes = sizeof(WaitsJob),
    .run = answer_batch,
    .finish = answer_last,
    .done = release,
};
