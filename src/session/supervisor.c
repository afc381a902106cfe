#include "session/supervisor.h"

#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/worker.h"
#include "session/member.h"
#include "target/family.h"

#define QUIET_POLL_NS (100 * NS_PER_MS) /* for an exit or an exec */
#define FAMILY_POLL_NS (25 * NS_PER_MS) /* for a new child to sample */
#define EAGER_POLL_NS (500 * NS_PER_US) /* for a wrapper's Python, just after it is launched */
#define COUNTING_POLL_NS (400 * NS_PER_MS)
#define EXEC_PATIENCE_NS (2 * NS_PER_S) /* for Python to come back after an exec */

struct Supervisor {
    SupervisorOptions options;
    Worker worker;
    int ended_fd;
    atomic_bool following;

    pthread_mutex_t pool_lock;
    SamplerPool *pool;

    pthread_mutex_t status_lock; /* never held across anything slow */
    SupervisorStatus shared;

    /* The thread's own. */
    SupervisorStatus status;
    VEC(Member *) members; /* oldest first */
    Map member_by_pid;
    Member *root; /* NULL once it has gone */
    bool root_was_python;
    FamilyWatch watch;
    Map plain_files;
    int64_t began_ns, next_look_ns, last_sampled_ns;
};

static Member *find_member(const Supervisor *supervisor, pid_t pid)
{
    const uint64_t *found = map_find(&supervisor->member_by_pid, (uint64_t)pid);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): a Map holds numbers */
    return found ? (Member *)(uintptr_t)*found : NULL;
}

static Member *add_member(Supervisor *supervisor, pid_t pid, const ProcStat *stat)
{
    Member *member = member_new(pid, stat);
    vec_push(&supervisor->members, member);
    *map_slot(&supervisor->member_by_pid, (uint64_t)pid) = (uintptr_t)member;
    return member;
}

static void adopt_children(Supervisor *supervisor)
{
    Relatives newcomers = family_look(&supervisor->watch);
    for (size_t at = 0; at < newcomers.count; at++) {
        const Relative *child = &newcomers.items[at];
        const Member *parent = find_member(supervisor, child->stat.parent);
        if (parent && child->pid != getpid() && !find_member(supervisor, child->pid))
            add_member(supervisor, child->pid, &child->stat)->below_python =
                parent->was_python || parent->below_python;
    }
    vec_done(&newcomers);
}

/* Looks for children if that is due, and returns when it next will be. */
static int64_t watch_family(Supervisor *supervisor, int64_t now_ns)
{
    int64_t pause_ns;
    if (supervisor->options.launched && !supervisor->status.attached)
        pause_ns = MIN(MAX((now_ns - supervisor->began_ns) / 64, EAGER_POLL_NS), FAMILY_POLL_NS);
    else if (supervisor->following ||
             (supervisor->options.launched && !supervisor->root_was_python))
        pause_ns = FAMILY_POLL_NS;
    else if (supervisor->options.count_children)
        pause_ns = COUNTING_POLL_NS;
    else
        return INT64_MAX;
    if (now_ns >= supervisor->next_look_ns) {
        adopt_children(supervisor);
        supervisor->next_look_ns = now_ns + pause_ns;
    }
    return supervisor->next_look_ns;
}

static void end(Supervisor *supervisor, Ending ending, const char *notice)
{
    if (supervisor->status.ending != END_NOT_YET)
        return;
    supervisor->status.ending = ending;
    error_set(&supervisor->status.notice, "%s", notice);
}

static bool is_wanted(const Supervisor *supervisor, const Member *member)
{
    return member == supervisor->root || supervisor->following ||
           (supervisor->options.launched && !member->below_python);
}

static void start_sampling(Supervisor *supervisor, Member *member)
{
    Error error;
    sources_note_process(supervisor->options.sources, &member->process);
    pthread_mutex_lock(&supervisor->pool_lock);
    member->sampler = sampler_start(supervisor->pool, &member->process, &member->runtime, &error);
    pthread_mutex_unlock(&supervisor->pool_lock);
    if (!member->sampler) {
        member_refuse(member, error.text);
        return;
    }
    aggregator_add_feed(supervisor->options.aggregator, sampler_feed(member->sampler));
    if (member == supervisor->root && supervisor->root_was_python)
        error_set(&supervisor->status.notice, "process %d ran a new program: attached again",
                  member->pid);
    supervisor->root_was_python |= member == supervisor->root;
    supervisor->status.attached = true;
}

static void stop_sampling(Supervisor *supervisor, Member *member)
{
    pthread_mutex_lock(&supervisor->pool_lock);
    if (member->sampler)
        sampler_stop(member->sampler);
    member->sampler = NULL;
    pthread_mutex_unlock(&supervisor->pool_lock);
}

static void check_sampler(Supervisor *supervisor, Member *member)
{
    SamplerStatus status = sampler_status(member->sampler);
    if (status == SAMPLER_RUNNING || status == SAMPLER_DONE)
        return;
    if (status == SAMPLER_FAILED && process_is_current(&member->process))
        member_refuse(member, sampler_failure(member->sampler));
    stop_sampling(supervisor, member);
    if (status == SAMPLER_TARGET_GONE)
        member_lose_program(member);
}

static void pass_over(Supervisor *supervisor, Member *member)
{
    if (member->state == MEMBER_REFUSED)
        supervisor->status.refusal = member->refusal;
    bool stands_alone = !supervisor->options.launched || supervisor->root_was_python;
    if (member == supervisor->root) {
        if (member->state == MEMBER_REFUSED && stands_alone && !supervisor->following)
            end(supervisor, END_FAILED, member->refusal.text);
    } else if (!member->counted_as_skipped) {
        member->counted_as_skipped = true;
        aggregator_count(supervisor->options.aggregator, COUNTER_SKIPPED_PROCESS);
        if (member->state == MEMBER_REFUSED)
            supervisor->status.notice = member->refusal;
    }
}

static void tend(Supervisor *supervisor, Member *member)
{
    if (member->sampler)
        check_sampler(supervisor, member);
    if (member->sampler)
        return;
    member_update(member, &supervisor->plain_files);
    member->was_python |= member->state == MEMBER_PYTHON;
    if (!is_wanted(supervisor, member))
        return;
    if (member->state == MEMBER_PYTHON)
        start_sampling(supervisor, member);
    if (member->state == MEMBER_REFUSED || member->state == MEMBER_LOST)
        pass_over(supervisor, member);
}

static void drop_member(Supervisor *supervisor, Member *member)
{
    map_remove(&supervisor->member_by_pid, (uint64_t)member->pid);
    if (member == supervisor->root)
        supervisor->root = NULL;
    member_free(member);
}

/* Returns when the next member needs a look. */
static int64_t tend_all(Supervisor *supervisor, int64_t now_ns)
{
    SupervisorStatus *status = &supervisor->status;
    int64_t next_ns = INT64_MAX;
    size_t kept = 0;
    status->unfollowed_count = 0;
    bool surveyed = true;
    for (size_t at = 0; at < supervisor->members.count; at++) {
        Member *member = supervisor->members.items[at];
        tend(supervisor, member);
        if (member->state == MEMBER_GONE || member->state == MEMBER_LOST) {
            drop_member(supervisor, member);
            continue;
        }
        supervisor->members.items[kept++] = member;
        if (member->sampler) {
            supervisor->last_sampled_ns = now_ns;
            surveyed = surveyed && sampler_feed(member->sampler)->surveys > 0;
        } else if (is_wanted(supervisor, member)) {
            next_ns = MIN(next_ns, member->next_probe_ns);
        } else {
            status->unfollowed_count += member->state == MEMBER_PYTHON;
        }
    }
    supervisor->members.count = kept;
    status->surveyed = surveyed && status->attached;
    return next_ns;
}

static void check_for_end(Supervisor *supervisor, int64_t now_ns)
{
    const SupervisorOptions *options = &supervisor->options;
    int64_t idle_ns = now_ns - supervisor->last_sampled_ns;
    int64_t deadline_ns = sampler_pool_deadline_ns(supervisor->pool);
    Error why = {""};
    if (!options->may_go_on(options->context, &why)) {
        end(supervisor, why.text[0] ? END_FAILED : END_STOPPED, why.text);
    } else if (deadline_ns && now_ns >= deadline_ns) {
        end(supervisor, END_TIME_UP, "the time is up");
    } else if (!supervisor->root && (options->launched || idle_ns > 0)) {
        error_set(&why, "process %d has exited", options->root);
        end(supervisor, END_TARGET_GONE, why.text);
    } else if (!options->launched && supervisor->root_was_python && idle_ns > EXEC_PATIENCE_NS) {
        error_set(&why, "process %d now runs a program that is not Python", options->root);
        end(supervisor, END_TARGET_GONE, why.text);
    }
}

static void publish(Supervisor *supervisor)
{
    pthread_mutex_lock(&supervisor->status_lock);
    supervisor->status.interval_ns = supervisor->shared.interval_ns;
    supervisor->shared = supervisor->status;
    pthread_mutex_unlock(&supervisor->status_lock);
}

/* Returns when to take the next step. */
static int64_t step(Supervisor *supervisor)
{
    int64_t now_ns = clock_now_ns();
    /* The root's first tick must not wait for the first look, which reads all of /proc. */
    if (supervisor->root && !supervisor->status.attached)
        tend(supervisor, supervisor->root);
    int64_t look_ns = watch_family(supervisor, now_ns);
    int64_t probe_ns = tend_all(supervisor, now_ns);
    check_for_end(supervisor, now_ns);
    int64_t next_ns = MIN(MIN(look_ns, probe_ns), now_ns + QUIET_POLL_NS);
    int64_t duration_ns = supervisor->options.ticks.duration_ns;
    int64_t deadline_ns = sampler_pool_deadline_ns(supervisor->pool);
    return duration_ns
               ? MIN(next_ns, deadline_ns ? deadline_ns : now_ns + MAX(duration_ns, NS_PER_MS))
               : next_ns;
}

static void *supervise(void *argument)
{
    Supervisor *supervisor = argument;
    for (;;) {
        int64_t next_ns = step(supervisor);
        if (supervisor->status.ending != END_NOT_YET)
            break;
        publish(supervisor);
        if (!worker_sleep_until(&supervisor->worker, next_ns))
            break;
    }
    end(supervisor, END_STOPPED, "");
    for (size_t at = 0; at < supervisor->members.count; at++) {
        stop_sampling(supervisor, supervisor->members.items[at]);
        member_free(supervisor->members.items[at]);
    }
    supervisor->members.count = 0;
    supervisor->status.unfollowed_count = 0;
    publish(supervisor);
    eventfd_write(supervisor->ended_fd, 1);
    return NULL;
}

Supervisor *supervisor_start(const SupervisorOptions *options, Error *error)
{
    Supervisor *supervisor = alloc_zeroed(1, sizeof *supervisor);
    supervisor->options = *options;
    supervisor->pool = sampler_pool_new(options->symbols, &options->ticks);
    supervisor->following = options->follow;
    supervisor->shared.interval_ns = options->ticks.interval_ns;
    supervisor->began_ns = clock_now_ns();
    supervisor->last_sampled_ns = supervisor->began_ns - 1;
    if (options->launched)
        supervisor->watch = family_watch_after(options->root);
    pthread_mutex_init(&supervisor->pool_lock, NULL);
    pthread_mutex_init(&supervisor->status_lock, NULL);
    ProcStat stat;
    if (proc_stat_of(options->root, &stat))
        supervisor->root = add_member(supervisor, options->root, &stat);
    supervisor->ended_fd = eventfd(0, EFD_CLOEXEC);
    if (supervisor->ended_fd < 0)
        error_from_errno(error, "cannot start sampling (raise ulimit -n)");
    else if (worker_start(&supervisor->worker, "supervisor", supervise, supervisor, error))
        return supervisor;
    if (supervisor->root)
        member_free(supervisor->root);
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
    vec_done(&supervisor->members);
    map_done(&supervisor->member_by_pid);
    map_done(&supervisor->plain_files);
    pthread_mutex_destroy(&supervisor->pool_lock);
    pthread_mutex_destroy(&supervisor->status_lock);
    free(supervisor);
}

SupervisorStatus supervisor_status(Supervisor *supervisor)
{
    pthread_mutex_lock(&supervisor->status_lock);
    SupervisorStatus status = supervisor->shared;
    pthread_mutex_unlock(&supervisor->status_lock);
    status.following = supervisor->following;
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
    supervisor->following = true;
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

void supervisor_suspend(Supervisor *supervisor, bool suspended)
{
    pthread_mutex_lock(&supervisor->pool_lock);
    sampler_pool_suspend(supervisor->pool, suspended);
    pthread_mutex_unlock(&supervisor->pool_lock);
}
