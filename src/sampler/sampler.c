/* The sampling threads: one for each process, and one that serves all the idle ones. */
#include "sampler/sampler.h"

#include <errno.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "sampler/method.h"
#include "sampler/pace.h"

#define CHECK_GAP_NS (250 * NS_PER_MS) /* between checks that the process is still the same */

enum {
    FIRST_RING_BYTES = 1 << 20,
    LATER_RING_BYTES = 1 << 18,
    /* Waking costs more than reading an idle process, so with this many they share their wakes. */
    DOZING_POOL = 4,
    /* Of the last 64 ticks, those at which Python was running. */
    DOZE_BELOW_BUSY_TICKS = 2,
    ROUSE_AT_BUSY_TICKS = 5,
};

struct SamplerPool {
    Symbols *symbols;
    SamplerOptions options;
    _Atomic int64_t interval_ns, deadline_ns;
    atomic_uint sampler_count;

    pthread_mutex_t stop_lock; /* held through each tick that may stop a thread */
    bool is_suspended;         /* under stop_lock */

    pthread_mutex_t doze_lock; /* held through each round of the dozers */
    VEC(Sampler *) dozers;
    Worker doze_worker;
};

struct Sampler {
    SamplerPool *pool;
    Worker worker;
    _Atomic SamplerStatus status;
    Error failure;
    atomic_bool is_dozing; /* the pool's thread then owns all below */

    Memory memory;
    Watch watch;
    Method method;
    int64_t last_time_ns, checked_ns;
    uint64_t busy_ticks; /* one bit for each, the newest lowest */
    int avoided_cpu;
};

static void count_reads(Watch *watch)
{
    feed_count(watch->feed, COUNTER_PROVED_READS, watch->proved_reads);
    feed_count(watch->feed, COUNTER_VERIFIED_READS, watch->verified_reads);
    watch->proved_reads = watch->verified_reads = 0;
}

/* Whether what this tick has read came from the program that we attached to. */
static bool target_is_sound(Sampler *sampler)
{
    Watch *watch = &sampler->watch;
    if (sampler->memory.fatal_errno == EPERM && process_is_current(watch->process)) {
        error_set(&sampler->failure,
                  "process %d may no longer be read: it has changed its user or made itself "
                  "undumpable; run as root",
                  watch->process->pid);
        sampler->status = SAMPLER_FAILED;
        return false;
    }
    bool is_due = watch->now_ns - sampler->checked_ns >= CHECK_GAP_NS;
    if (is_due) {
        sampler->checked_ns = watch->now_ns;
        count_reads(watch);
    }
    bool is_in_doubt = watch->list_is_stale || !watch->threads.count ||
                       (watch->focus && !watch->focus->stack.chain.count);
    if (sampler->memory.fatal_errno ||
        ((is_due || is_in_doubt) && !process_is_current(watch->process)))
        sampler->status = SAMPLER_TARGET_GONE;
    return sampler->status == SAMPLER_RUNNING;
}

static void publish(Sampler *sampler, int64_t interval_ns)
{
    Watch *watch = &sampler->watch;
    if (sampler->method.is_unannounced) {
        CaptureRecord record = {FEED_CAPTURE, sampler->method.info};
        sampler->method.is_unannounced = !ring_write(&watch->feed->ring, &record, sizeof record);
    }
    int64_t time_ns = (watch->now_ns - watch->options.origin_ns) / NS_PER_US * NS_PER_US;
    time_ns = MAX(time_ns, sampler->last_time_ns + NS_PER_US);
    int64_t gap_ns = sampler->last_time_ns ? time_ns - sampler->last_time_ns : INT64_MAX;
    publish_tick(watch, time_ns, MIN(time_ns, pace_weight_ns(gap_ns, interval_ns)));
    sampler->last_time_ns = time_ns;
}

/* The first tick sets it. */
static bool is_past_deadline(SamplerPool *pool, int64_t now_ns)
{
    if (pool->options.duration_ns && !pool->deadline_ns)
        pool->deadline_ns = now_ns + pool->options.duration_ns;
    return pool->options.duration_ns && now_ns >= pool->deadline_ns;
}

static void take_tick(Sampler *sampler, int64_t now_ns, int64_t interval_ns, uint64_t missed)
{
    Watch *watch = &sampler->watch;
    if (is_past_deadline(sampler->pool, now_ns)) {
        sampler->status = SAMPLER_DONE;
        return;
    }
    watch_tick(watch, now_ns);
    if (!target_is_sound(sampler))
        return;
    publish(sampler, interval_ns);
    if (missed)
        feed_count(watch->feed, COUNTER_MISSED_TICKS, missed);
    sampler->busy_ticks = sampler->busy_ticks << 1 | (watch->focus && watch->focus->holds_gil);
}

static void take_stopping_tick(Sampler *sampler, int64_t now_ns, int64_t interval_ns,
                               uint64_t missed)
{
    pthread_mutex_lock(&sampler->pool->stop_lock);
    stopper_release(&sampler->watch.stopper);
    if (sampler->pool->is_suspended)
        feed_count(sampler->watch.feed, COUNTER_MISSED_TICKS, missed + 1);
    else
        take_tick(sampler, now_ns, interval_ns, missed);
    pthread_mutex_unlock(&sampler->pool->stop_lock);
}

static void tick_dozers(SamplerPool *pool, int64_t interval_ns, uint64_t missed)
{
    for (size_t at = pool->dozers.count; at--;) {
        Sampler *sampler = pool->dozers.items[at];
        sampler->method.is_unannounced |= interval_ns != sampler->method.info.interval_ns;
        sampler->method.info.interval_ns = interval_ns;
        take_tick(sampler, clock_now_ns(), interval_ns, missed);
        if (sampler->status != SAMPLER_RUNNING ||
            __builtin_popcountll(sampler->busy_ticks) >= ROUSE_AT_BUSY_TICKS) {
            pool->dozers.items[at] = pool->dozers.items[--pool->dozers.count];
            sampler->is_dozing = false;
            worker_wake(&sampler->worker);
        }
    }
}

static void *serve_dozers(void *argument)
{
    SamplerPool *pool = argument;
    prctl(PR_SET_TIMERSLACK, 1);
    Pace pace = pace_start(clock_now_ns(), pool->interval_ns);
    Alarm alarm = alarm_make();
    for (int64_t now_ns; (now_ns = pace_wait(&pace, &pool->doze_worker, &alarm, 0));) {
        int64_t interval_ns = pace.interval_ns;
        uint64_t missed = pace_advance(&pace, now_ns, pool->interval_ns);
        pthread_mutex_lock(&pool->doze_lock);
        tick_dozers(pool, interval_ns, missed);
        bool is_empty = pool->dozers.count == 0;
        pthread_mutex_unlock(&pool->doze_lock);
        if (is_empty) {
            worker_sleep_until(&pool->doze_worker, INT64_MAX);
            pace = pace_start(clock_now_ns(), pool->interval_ns);
        }
    }
    alarm_close(&alarm);
    return NULL;
}

static bool may_doze(const Sampler *sampler)
{
    Capture asked = sampler->method.asked;
    return sampler->pool->sampler_count >= DOZING_POOL && sampler->status == SAMPLER_RUNNING &&
           (asked == CAPTURE_AUTO || asked == CAPTURE_PASSIVE) &&
           __builtin_popcountll(sampler->busy_ticks) < DOZE_BELOW_BUSY_TICKS;
}

/* Hands the process to the pool's thread, and returns when it is busy again or we are to stop. */
static void doze(Sampler *sampler)
{
    SamplerPool *pool = sampler->pool;
    method_doze(&sampler->method, &sampler->watch);
    pthread_mutex_lock(&pool->doze_lock);
    if (pool->doze_worker.started ||
        worker_start(&pool->doze_worker, "idle-sampler", serve_dozers, pool, NULL)) {
        sampler->is_dozing = true;
        vec_push(&pool->dozers, sampler);
        worker_wake(&pool->doze_worker);
    }
    pthread_mutex_unlock(&pool->doze_lock);

    while (sampler->is_dozing && worker_sleep_until(&sampler->worker, INT64_MAX))
        continue;

    pthread_mutex_lock(&pool->doze_lock);
    for (size_t at = 0; at < pool->dozers.count; at++)
        if (pool->dozers.items[at] == sampler)
            pool->dozers.items[at] = pool->dozers.items[--pool->dozers.count];
    pthread_mutex_unlock(&pool->doze_lock);
    sampler->busy_ticks = UINT64_MAX;
    sampler->method.review_ns = 0;
}

static void keep_surveyor_away(Sampler *sampler)
{
    int cpu = sampler->watch.preempter.pinned_cpu;
    if (cpu != sampler->avoided_cpu)
        surveyor_avoid_cpu(sampler->watch.surveyor, cpu);
    sampler->avoided_cpu = cpu;
}

static void *sample(void *argument)
{
    Sampler *sampler = argument;
    SamplerPool *pool = sampler->pool;
    Watch *watch = &sampler->watch;
    prctl(PR_SET_TIMERSLACK, 1);
    /* Meeting every thread and its code is the dearest tick, so it is kept off the target's CPU. */
    watch_tick(watch, clock_now_ns());
    method_start(&sampler->method, watch, clock_now_ns(), pool->interval_ns);

    Pace pace = pace_start(clock_now_ns(), pool->interval_ns);
    Alarm alarm = alarm_make();
    int64_t earliest_ns = 0;
    for (int64_t now_ns; sampler->status == SAMPLER_RUNNING &&
                         (now_ns = pace_wait(&pace, &sampler->worker, &alarm, earliest_ns));) {
        int64_t interval_ns = pace.interval_ns;
        uint64_t missed = pace_advance(&pace, now_ns, pool->interval_ns);
        if (watch->method == CAPTURE_STOP)
            take_stopping_tick(sampler, now_ns, interval_ns, missed);
        else
            take_tick(sampler, now_ns, interval_ns, missed);
        int64_t end_ns = clock_now_ns();
        method_review(&sampler->method, watch, end_ns, pace.interval_ns);
        keep_surveyor_away(sampler);
        /* Whatever was asked for, a thread that we hold gets at least half of its time. */
        earliest_ns = watch->method == CAPTURE_PASSIVE
                          ? 0
                          : end_ns + MIN(end_ns - now_ns, NS_PER_MS) + 10 * NS_PER_US;
        if (may_doze(sampler)) {
            alarm_close(&alarm);
            doze(sampler);
            pace = pace_start(clock_now_ns() + pace.interval_ns / 2, pool->interval_ns);
        }
    }
    alarm_close(&alarm);
    stopper_release(&watch->stopper);
    count_reads(watch);
    return NULL;
}

SamplerPool *sampler_pool_new(Symbols *symbols, const SamplerOptions *options)
{
    SamplerPool *pool = alloc_zeroed(1, sizeof *pool);
    pool->symbols = symbols;
    pool->options = *options;
    pool->interval_ns = options->interval_ns;
    pthread_mutex_init(&pool->stop_lock, NULL);
    pthread_mutex_init(&pool->doze_lock, NULL);
    return pool;
}

void sampler_pool_free(SamplerPool *pool)
{
    if (!pool)
        return;
    worker_stop(&pool->doze_worker);
    pthread_mutex_destroy(&pool->stop_lock);
    pthread_mutex_destroy(&pool->doze_lock);
    vec_done(&pool->dozers);
    free(pool);
}

void sampler_pool_set_interval(SamplerPool *pool, int64_t interval_ns)
{
    pool->interval_ns = interval_ns;
}

int64_t sampler_pool_deadline_ns(const SamplerPool *pool)
{
    return pool->deadline_ns;
}

void sampler_pool_suspend(SamplerPool *pool, bool suspended)
{
    pthread_mutex_lock(&pool->stop_lock);
    pool->is_suspended = suspended;
    pthread_mutex_unlock(&pool->stop_lock);
}

static Feed *new_feed(const SamplerPool *pool, const Process *process, const Runtime *runtime)
{
    ProcessInfo info = {0};
    process_describe(process, &info);
    info.hexversion = runtime->hexversion;
    info.free_threaded = runtime->layout.free_threaded;
    memcpy(info.version, runtime->version, sizeof info.version);
    return feed_new(&info, pool->sampler_count ? LATER_RING_BYTES : FIRST_RING_BYTES);
}

Sampler *sampler_start(SamplerPool *pool, const Process *process, const Runtime *runtime,
                       Error *error)
{
    Sampler *sampler = alloc_zeroed(1, sizeof *sampler);
    Watch *watch = &sampler->watch;
    sampler->pool = pool;
    sampler->memory = memory_of_process(process->pid);
    sampler->busy_ticks = UINT64_MAX;
    sampler->avoided_cpu = -1;
    watch_init(watch, process, runtime, &sampler->memory, pool->symbols, &pool->options);
    Feed *feed = watch->feed = new_feed(pool, process, runtime);
    pool->sampler_count++;
    watch->surveyor = surveyor_start(process, &watch->runtime, pool->symbols, feed,
                                     pool->options.origin_ns, error);
    if (watch->surveyor && worker_start(&sampler->worker, "sampler", sample, sampler, error))
        return sampler;
    sampler_stop(sampler);
    feed_free(feed);
    return NULL;
}

Feed *sampler_feed(const Sampler *sampler)
{
    return sampler->watch.feed;
}

SamplerStatus sampler_status(const Sampler *sampler)
{
    return sampler->status;
}

const char *sampler_failure(const Sampler *sampler)
{
    return sampler->failure.text;
}

void sampler_stop(Sampler *sampler)
{
    worker_stop(&sampler->worker);
    surveyor_stop(sampler->watch.surveyor);
    watch_done(&sampler->watch);
    sampler->pool->sampler_count--;
    sampler->watch.feed->closed = true;
    free(sampler);
}
