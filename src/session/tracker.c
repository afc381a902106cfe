#include "session/tracker.h"

#include <unistd.h>

#include "base/clock.h"

#define QUIET_POLL_NS (100 * NS_PER_MS) /* for an exit or an exec */
#define FAMILY_POLL_NS (25 * NS_PER_MS) /* for a new child to sample */
#define EAGER_POLL_NS (500 * NS_PER_US) /* for a wrapper's Python, just after it is launched */
#define COUNTING_POLL_NS (400 * NS_PER_MS)
#define EXEC_PATIENCE_NS (2 * NS_PER_S) /* for Python to come back after an exec */

static TrackedProcess *track(Tracker *tracker, pid_t pid, const ProcStat *stat)
{
    TrackedProcess *tracked = tracked_new(tracker->probe, pid, stat);
    vec_push(&tracker->processes, tracked);
    *map_slot(&tracker->by_pid, pid) = tracked;
    return tracked;
}

static void adopt_children(Tracker *tracker)
{
    Relatives newcomers = tracker->probe->family_look(&tracker->watch);
    for (size_t at = 0; at < newcomers.count; at++) {
        const Relative *child = &newcomers.items[at];
        TrackedProcess **found = map_find(&tracker->by_pid, child->stat.parent);
        const TrackedProcess *parent = found ? *found : NULL;
        if (parent && child->pid != getpid() && !map_find(&tracker->by_pid, child->pid))
            track(tracker, child->pid, &child->stat)->below_python =
                parent->was_python || parent->below_python;
    }
    vec_done(&newcomers);
}

/* Looks for children if that is due, and returns when it next will be. */
static int64_t watch_family(Tracker *tracker, int64_t now_ns)
{
    int64_t pause_ns;
    if (tracker->options.launched && !tracker->status.attached)
        pause_ns = MIN(MAX((now_ns - tracker->began_ns) / 64, EAGER_POLL_NS), FAMILY_POLL_NS);
    else if (tracker->following || (tracker->options.launched && !tracker->root_was_python))
        pause_ns = FAMILY_POLL_NS;
    else if (tracker->options.count_children)
        pause_ns = COUNTING_POLL_NS;
    else
        return INT64_MAX;
    if (now_ns >= tracker->next_look_ns) {
        adopt_children(tracker);
        tracker->next_look_ns = now_ns + pause_ns;
    }
    return tracker->next_look_ns;
}

void tracker_end(Tracker *tracker, Ending ending, const char *notice)
{
    if (tracker->status.ending != END_NOT_YET)
        return;
    tracker->status.ending = ending;
    error_set(&tracker->status.notice, "%s", notice);
}

static bool is_wanted(const Tracker *tracker, const TrackedProcess *tracked)
{
    return tracked == tracker->root || tracker->following ||
           (tracker->options.launched && !tracked->below_python);
}

static void start_sampling(Tracker *tracker, TrackedProcess *tracked)
{
    Error error;
    tracked->sampler = tracker->samplers->start(tracker->context, tracked, &error);
    if (!tracked->sampler) {
        tracked_refuse(tracked, error.text);
        return;
    }
    if (tracked == tracker->root && tracker->root_was_python)
        error_set(&tracker->status.notice, "process %d ran a new program: attached again",
                  tracked->pid);
    tracker->root_was_python |= tracked == tracker->root;
    tracker->status.attached = true;
}

static void stop_sampling(Tracker *tracker, TrackedProcess *tracked)
{
    if (tracked->sampler)
        tracker->samplers->stop(tracker->context, tracked->sampler);
    tracked->sampler = NULL;
}

static void check_sampler(Tracker *tracker, TrackedProcess *tracked)
{
    SamplerStatus status = tracker->samplers->status(tracked->sampler);
    if (status == SAMPLER_RUNNING || status == SAMPLER_DONE)
        return;
    if (status == SAMPLER_FAILED && tracker->probe->is_current(&tracked->process))
        tracked_refuse(tracked, tracker->samplers->failure(tracked->sampler));
    stop_sampling(tracker, tracked);
    if (status == SAMPLER_TARGET_GONE)
        tracked_lose_program(tracked);
}

static void skip(Tracker *tracker, TrackedProcess *tracked)
{
    if (tracked->state == TRACKED_REFUSED)
        tracker->status.refusal = tracked->refusal;
    bool stands_alone = !tracker->options.launched || tracker->root_was_python;
    if (tracked == tracker->root) {
        if (tracked->state == TRACKED_REFUSED && stands_alone && !tracker->following)
            tracker_end(tracker, END_FAILED, tracked->refusal.text);
    } else if (!tracked->counted_as_skipped) {
        tracked->counted_as_skipped = true;
        tracker->skipped_count++;
        if (tracked->state == TRACKED_REFUSED)
            tracker->status.notice = tracked->refusal;
    }
}

static void update(Tracker *tracker, TrackedProcess *tracked)
{
    if (tracked->sampler)
        check_sampler(tracker, tracked);
    if (tracked->sampler)
        return;
    tracked_update(tracked, &tracker->plain_files);
    tracked->was_python |= tracked->state == TRACKED_PYTHON;
    if (!is_wanted(tracker, tracked))
        return;
    if (tracked->state == TRACKED_PYTHON)
        start_sampling(tracker, tracked);
    if (tracked->state == TRACKED_REFUSED || tracked->state == TRACKED_LOST)
        skip(tracker, tracked);
}

static void forget(Tracker *tracker, TrackedProcess *tracked)
{
    map_remove(&tracker->by_pid, tracked->pid);
    if (tracked == tracker->root)
        tracker->root = NULL;
    tracked_free(tracked);
}

/* Returns when the next process needs a look. */
static int64_t update_all(Tracker *tracker, int64_t now_ns)
{
    SupervisorStatus *status = &tracker->status;
    int64_t next_ns = INT64_MAX;
    size_t kept = 0;
    status->unfollowed_count = 0;
    bool surveyed = true;
    for (size_t at = 0; at < tracker->processes.count; at++) {
        TrackedProcess *tracked = tracker->processes.items[at];
        update(tracker, tracked);
        if (tracked->state == TRACKED_GONE || tracked->state == TRACKED_LOST) {
            forget(tracker, tracked);
            continue;
        }
        tracker->processes.items[kept++] = tracked;
        if (tracked->sampler) {
            tracker->last_sampled_ns = now_ns;
            surveyed = surveyed && tracker->samplers->is_surveyed(tracked->sampler);
        } else if (is_wanted(tracker, tracked)) {
            next_ns = MIN(next_ns, tracked->next_probe_ns);
        } else {
            status->unfollowed_count += tracked->state == TRACKED_PYTHON;
        }
    }
    tracker->processes.count = kept;
    status->surveyed = surveyed && status->attached;
    return next_ns;
}

static void check_for_end(Tracker *tracker, int64_t now_ns)
{
    const TrackerOptions *options = &tracker->options;
    int64_t idle_ns = now_ns - tracker->last_sampled_ns;
    int64_t deadline_ns = tracker->samplers->deadline_ns(tracker->context);
    Error why;
    if (deadline_ns && now_ns >= deadline_ns) {
        tracker_end(tracker, END_TIME_UP, "the time is up");
    } else if (!tracker->root && (options->launched || idle_ns > 0)) {
        error_set(&why, "process %d has exited", options->root);
        tracker_end(tracker, END_TARGET_GONE, why.text);
    } else if (!options->launched && tracker->root_was_python && idle_ns > EXEC_PATIENCE_NS) {
        error_set(&why, "process %d now runs a program that is not Python", options->root);
        tracker_end(tracker, END_TARGET_GONE, why.text);
    }
}

int64_t tracker_step(Tracker *tracker)
{
    int64_t now_ns = tracker->probe->now_ns();
    /* The root's first tick must not wait for the first look, which reads all of /proc. */
    if (tracker->root && !tracker->status.attached)
        update(tracker, tracker->root);
    int64_t look_ns = watch_family(tracker, now_ns);
    int64_t probe_ns = update_all(tracker, now_ns);
    check_for_end(tracker, now_ns);
    int64_t next_ns = MIN(MIN(look_ns, probe_ns), now_ns + QUIET_POLL_NS);
    int64_t duration_ns = tracker->options.duration_ns;
    int64_t deadline_ns = tracker->samplers->deadline_ns(tracker->context);
    return duration_ns
               ? MIN(next_ns, deadline_ns ? deadline_ns : now_ns + MAX(duration_ns, NS_PER_MS))
               : next_ns;
}

void tracker_begin(Tracker *tracker)
{
    tracker->following = tracker->options.follow;
    tracker->began_ns = tracker->probe->now_ns();
    tracker->last_sampled_ns = tracker->began_ns - 1;
    if (tracker->options.launched)
        tracker->watch = family_watch_after(tracker->options.root);
    ProcStat stat;
    if (tracker->probe->stat_of(tracker->options.root, &stat))
        tracker->root = track(tracker, tracker->options.root, &stat);
}

void tracker_done(Tracker *tracker)
{
    tracker_end(tracker, END_STOPPED, "");
    for (size_t at = 0; at < tracker->processes.count; at++) {
        stop_sampling(tracker, tracker->processes.items[at]);
        tracked_free(tracker->processes.items[at]);
    }
    tracker->status.unfollowed_count = 0;
    vec_done(&tracker->processes);
    map_done(&tracker->by_pid);
    map_done(&tracker->plain_files);
}
