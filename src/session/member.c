#include "session/member.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/clock.h"

/* Python starts within milliseconds of an exec, but a program may also load it much later. */
#define SOONEST_PROBE_NS (500 * NS_PER_US)
#define LATEST_PROBE_NS (2 * NS_PER_S)
#define OTHER_THREADS_END_NS (200 * NS_PER_MS)

Member *member_new(pid_t pid, const ProcStat *stat)
{
    Member *member = alloc_zeroed(1, sizeof *member);
    member->pid = pid;
    member->start_ticks = stat->start_ticks;
    member->changed_ns = clock_now_ns();
    return member;
}

static void close_process(Member *member)
{
    if (member->is_open)
        process_close(&member->process);
    member->is_open = false;
}

void member_free(Member *member)
{
    close_process(member);
    free(member);
}

void member_refuse(Member *member, const char *why)
{
    error_set(&member->refusal, "%s", why);
    member->state = MEMBER_REFUSED;
    member->next_probe_ns = INT64_MAX;
}

/* The main thread may end before the rest, and takes our way to the memory with it. Only when they
 * have ended too does it show whether this is an exit, or an exec by one of them. */
void member_lose_program(Member *member)
{
    if (!process_is_current(&member->process))
        return;
    close_process(member);
    member->state = MEMBER_OTHER;
    member->changed_ns = clock_now_ns();
    member->next_probe_ns = member->changed_ns + OTHER_THREADS_END_NS;
}

static bool is_alive(const Member *member)
{
    ProcStat stat;
    if (!proc_stat_of(member->pid, &stat))
        return errno == EMFILE || errno == ENFILE; /* no news is not its death */
    return stat.start_ticks == member->start_ticks && stat.state != 'Z' && stat.state != 'X';
}

static void open_process(Member *member)
{
    member->is_open = process_open(&member->process, member->pid, &member->refusal);
    bool refused = !member->is_open && errno != ESRCH && errno != EAGAIN;
    /* Checked after the open, so that a reused PID is never taken for the member. */
    if (!is_alive(member)) {
        close_process(member);
        member->state = member->state == MEMBER_STARTING ? MEMBER_LOST : MEMBER_GONE;
    } else if (refused) {
        member->state = MEMBER_REFUSED;
    } else if (member->state != MEMBER_STARTING) {
        member->state = MEMBER_OTHER;
    }
}

static void probe(Member *member, Map *plain_files)
{
    static const MemberState STATES[] = {
        [RUNTIME_FOUND] = MEMBER_PYTHON,        [RUNTIME_STARTING] = MEMBER_STARTING,
        [RUNTIME_NOT_PYTHON] = MEMBER_OTHER,    [RUNTIME_UNSUPPORTED] = MEMBER_REFUSED,
        [RUNTIME_UNREADABLE] = MEMBER_STARTING,
    };
    RuntimeStatus status =
        runtime_search(&member->runtime, &member->process, plain_files, &member->refusal);
    member->state = STATES[status];
    if (status == RUNTIME_FOUND || status == RUNTIME_UNSUPPORTED)
        member->next_probe_ns = INT64_MAX;
    if (status == RUNTIME_UNREADABLE) {
        bool no_descriptor = errno == EMFILE || errno == ENFILE;
        close_process(member);
        if (no_descriptor)
            member->state = MEMBER_REFUSED;
        else if (!member->runtime.address) /* it showed no sign of being Python */
            member->state = MEMBER_OTHER;
    }
}

void member_update(Member *member, Map *plain_files)
{
    int64_t now_ns = clock_now_ns();
    if (member->is_open && !process_is_current(&member->process)) {
        close_process(member);
        member->changed_ns = member->next_probe_ns = now_ns;
    }
    if (now_ns < member->next_probe_ns)
        return;
    int64_t pause_ns = (now_ns - member->changed_ns) / 4;
    member->next_probe_ns = now_ns + MIN(MAX(pause_ns, SOONEST_PROBE_NS), LATEST_PROBE_NS);
    if (!member->is_open)
        open_process(member);
    if (member->is_open)
        probe(member, plain_files);
}
