/* The last holder of the GIL can take it again unnoticed, so it must be read at every tick. Once it
 * has slept a while, the kernel's count of its turns on a CPU says the same for less. */
#include <unistd.h>

#include "sampler/watch.h"

enum { TICKS_BEFORE_PARKING = 8 };

void parking_end(Watch *watch)
{
    if (watch->parked)
        close(watch->parked_fd);
    watch->parked = NULL;
    watch->sleepy_ticks = 0;
}

/* A thread that is asleep after the count was read cannot run without raising it. */
static bool begin(Watch *watch, const WatchedThread *thread)
{
    int probe_fd = -1;
    watch->parked_fd = thread_open_file(watch->process, thread->tid, "schedstat");
    if (watch->parked_fd < 0)
        return false;
    if (schedstat_reread(watch->parked_fd, &watch->parked_stat) &&
        thread_probe(watch->process, thread->tid, watch->sees_futexes, &probe_fd, false).activity ==
            THREAD_ASLEEP)
        return true;
    close(watch->parked_fd);
    return false;
}

bool parking_holds(Watch *watch)
{
    SchedStat stat;
    if (watch->parked && watch->parked == watch->focus &&
        schedstat_reread(watch->parked_fd, &stat) && stat.turns == watch->parked_stat.turns &&
        !thread_stack_needs_rereading(&watch->parked->stack))
        return true;
    WatchedThread *focus = watch->focus;
    bool is_sleepy = focus && focus->tid && !focus->moved && !focus->holds_gil &&
                     focus->activity == THREAD_ASLEEP && watch_trusts_gil(watch);
    if (watch->parked || !is_sleepy)
        parking_end(watch);
    else if (++watch->sleepy_ticks % TICKS_BEFORE_PARKING == 0 && begin(watch, focus))
        watch->parked = focus;
    return false;
}
