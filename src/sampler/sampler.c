#include "sampler/sampler.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "sampler/doze.h"
#include "sampler/pace.h"
#include "target/exit_status.h"

enum { FIRST_RING_BYTES = 1 << 20, LATER_RING_BYTES = 1 << 18 };

struct SamplerPool {
    Epochs *epochs;
    SamplerSettings settings;
    atomic_uint sampler_count;
    DozePool dozers;
    pthread_mutex_t stop_lock; /* held through each tick that may stop a thread */
    bool is_suspended;         /* under stop_lock */
};

struct Sampler {
    SamplerPool *pool;
    Worker worker;
    Runtime runtime;
    Memory memory;
    ThreadFiles files;
    Ticker ticker;
    int exit_fd;
    int avoided_cpu;
};

/* Returns whether the tick was taken. */
static bool take_tick(Sampler *sampler, int64_t now_ns, int64_t interval_ns)
{
    SamplerPool *pool = sampler->pool;
    bool stops_target = sampler->ticker.capturer.backend->stops_target;
    if (stops_target)
        pthread_mutex_lock(&pool->stop_lock);
    bool may_tick = !stops_target || !pool->is_suspended;
    if (may_tick)
        ticker_tick(&sampler->ticker, now_ns, interval_ns);
    if (stops_target)
        pthread_mutex_unlock(&pool->stop_lock);
    return may_tick;
}

static void review_capture(Sampler *sampler, int64_t interval_ns)
{
    SampledThread *focus = sampler->ticker.focus.thread;
    ThreadHandle first = thread_handle(&sampler->files, sampler->memory.pid);
    capturer_review(&sampler->ticker.capturer, sampler->pool->settings.capture,
                    focus && focus->identity.handle.tid ? &focus->identity.handle : &first,
                    clock_now_ns(), interval_ns);
}

static void end_tick(Sampler *sampler, int64_t due_ns, int64_t start_ns, int64_t end_ns)
{
    Capturer *capturer = &sampler->ticker.capturer;
    const SamplerSettings *settings = &sampler->pool->settings;
    if (capturer_end_tick(capturer, due_ns, start_ns, end_ns) ||
        settings->interval_ns != capturer->policy.start.interval_ns ||
        settings->capture != capturer->policy.start.asked)
        review_capture(sampler, settings->interval_ns);
    if (capturer->report.target_cpu != sampler->avoided_cpu)
        surveyor_avoid_cpu(sampler->ticker.setup.surveyor, capturer->report.target_cpu);
    sampler->avoided_cpu = capturer->report.target_cpu;
}

static void *sample(void *argument)
{
    Sampler *sampler = argument;
    SamplerPool *pool = sampler->pool;
    const SamplerSettings *settings = &pool->settings;
    Ticker *ticker = &sampler->ticker;
    prctl(PR_SET_TIMERSLACK, 1);
    /* The first reading is the slowest, since it loads every thread's code objects. So it is
     * passive, which keeps it off the target's CPU. */
    ticker_read(ticker, clock_now_ns(), 0);
    review_capture(sampler, settings->interval_ns);

    Pace pace = pace_start(clock_now_ns(), settings->interval_ns);
    Alarm alarm = alarm_make();
    BusyTicks busy_ticks = ALWAYS_BUSY;
    int64_t earliest_ns = 0;
    for (int64_t now_ns; ticker->status == SAMPLER_RUNNING &&
                         (now_ns = pace_wait(&pace, &sampler->worker, &alarm, earliest_ns));) {
        Pace due = pace;
        uint64_t missed = pace_advance(&pace, now_ns, settings->interval_ns);
        missed += !take_tick(sampler, now_ns, due.interval_ns);
        if (missed && ticker->status == SAMPLER_RUNNING)
            feed_count(ticker->setup.feed, COUNTER_MISSED_TICKS, missed);
        int64_t end_ns = clock_now_ns();
        end_tick(sampler, MAX(due.due_ns, earliest_ns), now_ns, end_ns);
        /* Whatever was asked for, a thread that we hold gets at least half of its time. */
        earliest_ns = ticker->capturer.policy.method == CAPTURE_PASSIVE
                          ? 0
                          : end_ns + MIN(end_ns - now_ns, NS_PER_MS) + 10 * NS_PER_US;
        busy_ticks = busy_ticks_add(busy_ticks, ticker_saw_python_run(ticker));
        if (ticker->status == SAMPLER_RUNNING &&
            doze_may_begin(busy_ticks, pool->sampler_count, settings->capture)) {
            alarm_close(&alarm);
            doze(&pool->dozers, ticker, busy_ticks, &sampler->worker);
            busy_ticks = ALWAYS_BUSY;
            review_capture(sampler, settings->interval_ns);
            pace = pace_start(clock_now_ns() + pace.interval_ns / 2, settings->interval_ns);
        }
    }
    alarm_close(&alarm);
    capturer_stop(&ticker->capturer);
    return NULL;
}

SamplerPool *sampler_pool_new(Epochs *epochs, const SamplerOptions *options)
{
    SamplerPool *pool = alloc_zeroed(1, sizeof *pool);
    SamplerSettings *settings = &pool->settings;
    settings->options = *options;
    pool->epochs = epochs;
    settings->interval_ns = options->interval_ns;
    settings->capture = options->capture;
    sampler_pool_set_native(pool, options->native);
    doze_pool_init(&pool->dozers, settings);
    pthread_mutex_init(&pool->stop_lock, NULL);
    return pool;
}

void sampler_pool_free(SamplerPool *pool)
{
    if (!pool)
        return;
    doze_pool_done(&pool->dozers);
    task_registers_free(pool->settings.task_registers);
    pthread_mutex_destroy(&pool->stop_lock);
    free(pool);
}

void sampler_pool_set_interval(SamplerPool *pool, int64_t interval_ns)
{
    pool->settings.interval_ns = interval_ns;
}

void sampler_pool_set_capture(SamplerPool *pool, Capture capture)
{
    pool->settings.capture = capture;
}

void sampler_pool_set_native(SamplerPool *pool, bool native)
{
    SamplerSettings *settings = &pool->settings;
    if (native && settings->options.kernel && !settings->task_registers)
        settings->task_registers = task_registers_load();
    settings->native = native;
}

int64_t sampler_pool_deadline_ns(const SamplerPool *pool)
{
    return pool->settings.deadline_ns;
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
    return feed_new(&info, pool->epochs, pool->sampler_count ? LATER_RING_BYTES : FIRST_RING_BYTES);
}

Sampler *sampler_start(SamplerPool *pool, const Process *process, const Runtime *runtime,
                       Error *error)
{
    SamplerSettings *settings = &pool->settings;
    Sampler *sampler = alloc_zeroed(1, sizeof *sampler);
    sampler->pool = pool;
    sampler->runtime = *runtime;
    sampler->memory = memory_of_process(process->pid);
    sampler->files = thread_files_of(process);
    sampler->avoided_cpu = -1;
    sampler->exit_fd = exit_status_watch(process);
    Feed *feed = new_feed(pool, process, runtime);
    pool->sampler_count++;
    Surveyor *surveyor =
        surveyor_start(process, &sampler->runtime, feed, settings->options.origin_ns, error);
    ticker_init(&sampler->ticker,
                &(TickerSetup){process, &sampler->runtime, &sampler->memory, &sampler->files,
                               clock_now_ns, settings, feed, surveyor});
    if (surveyor && worker_start(&sampler->worker, "sampler", sample, sampler, error))
        return sampler;
    sampler_stop(sampler);
    feed_free(feed);
    return NULL;
}

Feed *sampler_feed(const Sampler *sampler)
{
    return sampler->ticker.setup.feed;
}

SamplerStatus sampler_status(const Sampler *sampler)
{
    return sampler->ticker.status;
}

const char *sampler_failure(const Sampler *sampler)
{
    return sampler->ticker.failure.text;
}

void sampler_stop(Sampler *sampler)
{
    worker_stop(&sampler->worker);
    surveyor_stop(sampler->ticker.setup.surveyor);
    ticker_done(&sampler->ticker);
    sampler->pool->sampler_count--;
    sampler_feed(sampler)->exit = exit_status_read(sampler->ticker.setup.process, sampler->exit_fd);
    if (sampler->exit_fd >= 0)
        close(sampler->exit_fd);
    sampler_feed(sampler)->closed = true;
    free(sampler);
}
