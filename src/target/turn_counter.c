#include "target/turn_counter.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel brings the event's first page up to date, under its sequence lock, at each turn. */
struct TurnCounter {
    struct perf_event_mmap_page page;
};

TurnCounter *turn_counter_open(pid_t tid)
{
    struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof event,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1};
    int fd = (int)syscall(SYS_perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return NULL;
    void *page = mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
    close(fd); /* the mapping keeps the event */
    return page == MAP_FAILED ? NULL : page;
}

void turn_counter_close(TurnCounter *counter)
{
    munmap(counter, (size_t)getpagesize());
}

uint32_t turn_counter_read(const TurnCounter *counter)
{
    return __atomic_load_n(&counter->page.lock, __ATOMIC_ACQUIRE);
}
