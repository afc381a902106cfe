#include "session/supervisor.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/worker.h"

struct Supervisor {
    SupervisorOptions options;
    Worker worker;
    int ended_fd;
    Tracker tracker; /* the thread's own */

    pthread_mutex_t pool_lock;
    SamplerPool *pool;

    pthread_mutex_t status_lock; /* never held across anything slow */
    SupervisorStatus shared;
};

static Sampler *start_sampler(void *context, const TrackedProcess *tracked, Error *error)
{
    Supervisor *supervisor = context;
    sources_note_process(supervisor->options.sources, &tracked->process);
    pthread_mutex_lock(&supervisor->pool_lock);
    Sampler *sampler = sampler_start(supervisor->pool, &tracked->process, &tracked->runtime, error);
    pthread_mutex_unlock(&supervisor->pool_lock);
    if (sampler)
        aggregator_add_feed(supervisor->options.aggregator, sampler_feed(sampler));
    return sampler;
}

static void stop_sampler(void *context, Sampler *sampler)
{
    Supervisor *supervisor = context;
    pthread_mutex_lock(&supervisor->pool_lock);
    sampler_stop(sampler);
    pthread_mutex_unlock(&supervisor->pool_lock);
}

static int64_t deadline_ns(void *context)
{
    return sampler_pool_deadline_ns(((Supervisor *)context)->pool);
}

static bool is_surveyed(const Sampler *sampler)
{
    const Feed *feed = sampler_feed(sampler);
    return feed->surveys > 0 && feed->has_first_waits;
}

static const SamplerControl SAMPLERS = {start_sampler,  stop_sampler,    deadline_ns,
                                        sampler_status, sampler_failure, is_surveyed};

static const SystemProbe SYSTEM = {clock_now_ns,  proc_stat_of,       family_look,   process_open,
                                   process_close, process_is_current, runtime_search};

static void publish(Supervisor *supervisor)
{
    pthread_mutex_lock(&supervisor->status_lock);
    supervisor->tracker.status.interval_ns = supervisor->shared.interval_ns;
    supervisor->shared = supervisor->tracker.status;
    pthread_mutex_unlock(&supervisor->status_lock);
}

static void *supervise(void *argument)
{
    Supervisor *supervisor = argument;
    Tracker *tracker = &supervisor->tracker;
    for (;;) {
        int64_t next_ns = tracker_step(tracker);
        for (; tracker->skipped_count; tracker->skipped_count--)
            aggregator_count(supervisor->options.aggregator, COUNTER_SKIPPED_PROCESS);
        Error why = {""};
        if (!supervisor->options.may_go_on(supervisor->options.context, &why))
            tracker_end(tracker, why.text[0] ? END_FAILED : END_STOPPED, why.text);
        if (tracker->status.ending != END_NOT_YET)
            break;
        publish(supervisor);
        if (!worker_sleep_until(&supervisor->worker, next_ns))
            break;
    }
    tracker_done(tracker);
    publish(supervisor);
    eventfd_write(supervisor->ended_fd, 1);
    return NULL;
}

Supervisor *supervisor_start(const SupervisorOptions *options, Error *error)
{
    Supervisor *supervisor = alloc_zeroed(1, sizeof *supervisor);
    supervisor->options = *options;
    supervisor->pool = sampler_pool_new(aggregator_epochs(options->aggregator), &options->ticks);
    supervisor->shared.interval_ns = options->ticks.interval_ns;
    supervisor->tracker = (Tracker){
        .options = options->family, .probe = &SYSTEM, .samplers = &SAMPLERS, .context = supervisor};
    tracker_begin(&supervisor->tracker);
    pthread_mutex_init(&supervisor->pool_lock, NULL);
    pthread_mutex_init(&supervisor->status_lock, NULL);
    supervisor->ended_fd = eventfd(0, EFD_CLOEXEC);
    if (supervisor->ended_fd < 0)
        error_from_errno(error, "cannot start sampling (raise ulimit -n)");
    else if (worker_start(&supervisor->worker, "supervisor", supervise, supervisor, error))
        return supervisor;
    tracker_done(&supervisor->tracker);
    supervisor_free(supervisor);
    return NULL;
}

void supervisor_stop(Supervisor *supervisor)
{
    worker_stop(&supervisor->worker);
}

void supervisor_free(Supervisor *supervisor)
{
    if (!supervisor)
        return;
    supervisor_stop(supervisor);
    sampler_pool_free(supervisor->pool);
    if (supervisor->ended_fd >= 0)
        close(supervisor->ended_fd);
    pthread_mutex_destroy(&supervisor->pool_lock);
    pthread_mutex_destroy(&supervisor->status_lock);
    free(supervisor);
}

SupervisorStatus supervisor_status(Supervisor *supervisor)
{
    pthread_mutex_lock(&supervisor->status_lock);
    SupervisorStatus status = supervisor->shared;
    pthread_mutex_unlock(&supervisor->status_lock);
    status.following = supervisor->tracker.following;
    return status;
}

int supervisor_ended_fd(const Supervisor *supervisor)
{
    return supervisor->ended_fd;
}

void supervisor_hurry(Supervisor *supervisor)
{
    worker_wake(&supervisor->worker);
}

void supervisor_follow(Supervisor *supervisor)
{
    supervisor->tracker.following = true;
    supervisor_hurry(supervisor);
}

void supervisor_set_interval(Supervisor *supervisor, int64_t interval_ns)
{
    pthread_mutex_lock(&supervisor->pool_lock);
    sampler_pool_set_interval(supervisor->pool, interval_ns);
    pthread_mutex_unlock(&supervisor->pool_lock);
    pthread_mutex_lock(&supervisor->status_lock);
    supervisor->shared.interval_ns = interval_ns;
    pthread_mutex_unlock(&supervisor->status_lock);
}

void supervisor_set_native(Supervisor *supervisor, bool native)
{
    sampler_pool_set_native(supervisor->pool, native);
}

void supervisor_set_capture(Supervisor *supervisor, Capture capture)
{
    sampler_pool_set_capture(supervisor->pool, capture);
}

void supervisor_suspend(Supervisor *supervisor, bool suspended)
{
    pthread_mutex_lock(&supervisor->pool_lock);
    sampler_pool_suspend(supervisor->pool, suspended);
    pthread_mutex_unlock(&supervisor->pool_lock);
}
