#include "session/tracked_process.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/clock.h"

/* Python starts within milliseconds of an exec, but a program may also load it much later. */
#define SOONEST_PROBE_NS (500 * NS_PER_US)
#define LATEST_PROBE_NS (2 * NS_PER_S)
#define LONGEST_START_NS (2 * NS_PER_S) /* after which it merely has the library loaded */
#define OTHER_THREADS_END_NS (200 * NS_PER_MS)

TrackedProcess *tracked_new(const SystemProbe *probe, pid_t pid, const ProcStat *stat)
{
    TrackedProcess *tracked = alloc_zeroed(1, sizeof *tracked);
    tracked->probe = probe;
    tracked->pid = pid;
    tracked->start_ticks = stat->start_ticks;
    tracked->changed_ns = tracked->probe->now_ns();
    return tracked;
}

static void close_process(TrackedProcess *tracked)
{
    if (tracked->is_open)
        tracked->probe->close(&tracked->process);
    tracked->is_open = false;
}

void tracked_free(TrackedProcess *tracked)
{
    close_process(tracked);
    free(tracked);
}

void tracked_refuse(TrackedProcess *tracked, const char *why)
{
    error_set(&tracked->refusal, "%s", why);
    tracked->state = TRACKED_REFUSED;
    tracked->next_probe_ns = INT64_MAX;
}

/* The main thread may end before the rest, and takes our way to the memory with it. Only when they
 * have ended too does it show whether this is an exit, or an exec by one of them. */
void tracked_lose_program(TrackedProcess *tracked)
{
    if (!tracked->probe->is_current(&tracked->process))
        return;
    close_process(tracked);
    tracked->state = TRACKED_OTHER;
    tracked->changed_ns = tracked->probe->now_ns();
    tracked->next_probe_ns = tracked->changed_ns + OTHER_THREADS_END_NS;
}

static bool is_alive(const TrackedProcess *tracked)
{
    ProcStat stat;
    if (!tracked->probe->stat_of(tracked->pid, &stat))
        return errno == EMFILE || errno == ENFILE; /* no news is not its death */
    return stat.start_ticks == tracked->start_ticks && stat.state != 'Z' && stat.state != 'X';
}

static void open_process(TrackedProcess *tracked)
{
    tracked->is_open = tracked->probe->open(&tracked->process, tracked->pid, &tracked->refusal);
    bool refused = !tracked->is_open && errno != ESRCH && errno != EAGAIN;
    /* Checked after the open, so that a reused PID is never taken for this process. */
    if (!is_alive(tracked)) {
        close_process(tracked);
        tracked->state = tracked->state == TRACKED_STARTING ? TRACKED_LOST : TRACKED_GONE;
    } else if (refused) {
        tracked->state = TRACKED_REFUSED;
    } else if (tracked->state != TRACKED_STARTING) {
        tracked->state = TRACKED_OTHER;
    }
}

static void find_runtime(TrackedProcess *tracked, FileKeys *plain_files)
{
    static const TrackedState STATES[] = {
        [RUNTIME_FOUND] = TRACKED_PYTHON,        [RUNTIME_STARTING] = TRACKED_STARTING,
        [RUNTIME_NOT_PYTHON] = TRACKED_OTHER,    [RUNTIME_UNSUPPORTED] = TRACKED_REFUSED,
        [RUNTIME_UNREADABLE] = TRACKED_STARTING,
    };
    RuntimeStatus status = tracked->probe->runtime_search(&tracked->runtime, &tracked->process,
                                                          plain_files, &tracked->refusal);
    tracked->state = STATES[status];
    if (status == RUNTIME_FOUND || status == RUNTIME_UNSUPPORTED)
        tracked->next_probe_ns = INT64_MAX;
    if (status == RUNTIME_UNREADABLE) {
        bool no_descriptor = errno == EMFILE || errno == ENFILE;
        close_process(tracked);
        if (no_descriptor)
            tracked->state = TRACKED_REFUSED;
        else if (!tracked->runtime.address) /* it showed no sign of being Python */
            tracked->state = TRACKED_OTHER;
    }
}

void tracked_update(TrackedProcess *tracked, FileKeys *plain_files)
{
    int64_t now_ns = tracked->probe->now_ns();
    if (tracked->state == TRACKED_STARTING && now_ns - tracked->changed_ns > LONGEST_START_NS)
        tracked->state = TRACKED_OTHER;
    if (tracked->is_open && !tracked->probe->is_current(&tracked->process)) {
        close_process(tracked);
        tracked->changed_ns = tracked->next_probe_ns = now_ns;
    }
    if (now_ns < tracked->next_probe_ns)
        return;
    int64_t pause_ns = (now_ns - tracked->changed_ns) / 4;
    tracked->next_probe_ns = now_ns + MIN(MAX(pause_ns, SOONEST_PROBE_NS), LATEST_PROBE_NS);
    if (!tracked->is_open)
        open_process(tracked);
    if (tracked->is_open)
        find_runtime(tracked, plain_files);
}
