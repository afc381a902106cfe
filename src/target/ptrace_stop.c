#include "target/ptrace_stop.h"

#include <elf.h>
#include <errno.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/clock.h"

#define SPIN_NS (100 * NS_PER_US)
#define PATIENCE_NS NS_PER_S /* on a busy machine, a thread must get a turn before it can stop */

static void poll_for_stop(Stopper *stopper)
{
    /* WNOWAIT leaves a signal with the thread, which still gets it if we are killed now. */
    siginfo_t info = {0};
    int flags = WSTOPPED | WEXITED | WNOHANG | __WALL | __WNOTHREAD;
    if (waitid(P_PID, (id_t)stopper->traced, &info, flags | WNOWAIT) < 0) {
        stopper->traced = 0;
    } else if (info.si_pid && info.si_code == CLD_TRAPPED) {
        stopper->is_stopped = true;
        stopper->signal = info.si_status >> 8 == PTRACE_EVENT_STOP ? 0 : info.si_status;
    } else if (info.si_pid) {
        /* The status of a whole process is its parent's, and passes on when this thread ends. */
        if (stopper->traced != stopper->pid)
            waitid(P_PID, (id_t)stopper->traced, &info, flags);
        stopper->traced = 0;
    }
}

bool stopper_stop(Stopper *stopper, pid_t tid)
{
    if (stopper->traced)
        return false;
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) < 0) {
        if (errno != ESRCH)
            stopper->refusal = errno;
        return false;
    }
    stopper->refusal = 0;
    stopper->traced = tid;
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    for (int64_t start_ns = clock_now_ns();;) {
        poll_for_stop(stopper);
        int64_t waited_ns = clock_now_ns() - start_ns;
        if (stopper->is_stopped || !stopper->traced || waited_ns > PATIENCE_NS)
            return stopper->is_stopped;
        if (waited_ns < SPIN_NS)
            sched_yield();
        else
            clock_sleep_for(SPIN_NS);
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the kernel writes them */
bool stopper_read_registers(const Stopper *stopper, uint64_t words[MOST_REGISTER_WORDS])
{
    struct iovec into = {words, MOST_REGISTER_WORDS * sizeof *words};
    return ptrace(PTRACE_GETREGSET, stopper->traced, (long)NT_PRSTATUS, &into) == 0;
}

void stopper_release(Stopper *stopper)
{
    if (stopper->traced && !stopper->is_stopped)
        poll_for_stop(stopper);
    if (!stopper->is_stopped)
        return;
    stopper->is_stopped = false;
    /* This fails for a thread that was killed meanwhile, which the next poll collects. */
    if (ptrace(PTRACE_DETACH, stopper->traced, NULL, (long)stopper->signal) == 0)
        stopper->traced = 0;
}
