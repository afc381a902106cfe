#include "base/worker.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

enum { STACK_BYTES = 512 << 10 }; /* nothing that runs in a worker recurses on outside data */

bool worker_start(Worker *worker, const char *name, void *(*body)(void *), void *argument,
                  Error *error)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    worker->stopping = false;
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = pthread_create(&worker->thread, &attributes, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (cause) {
        errno = cause;
        return error_from_errno(error, "cannot start a thread (check ulimit -u and ulimit -v)");
    }
    pthread_setname_np(worker->thread, name);
    worker->started = true;
    return true;
}

bool worker_sleep_until(Worker *worker, int64_t deadline_ns)
{
    struct timespec deadline = clock_timespec(deadline_ns);
    if (!worker->stopping)
        syscall(SYS_futex, &worker->woken, FUTEX_WAIT_BITSET_PRIVATE, 0, &deadline, NULL,
                FUTEX_BITSET_MATCH_ANY);
    worker->woken = 0;
    return !worker->stopping;
}

void worker_wake(Worker *worker)
{
    if (!atomic_exchange(&worker->woken, 1))
        syscall(SYS_futex, &worker->woken, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

void worker_stop(Worker *worker)
{
    if (!worker->started)
        return;
    worker->stopping = true;
    worker_wake(worker);
    pthread_join(worker->thread, NULL);
    worker->started = false;
}
