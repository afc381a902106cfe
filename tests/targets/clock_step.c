/* Preloaded, it steps the wall clock by $CLOCK_STEP_S seconds for one process, a tenth of a second
 * after that process first reads any clock. It then creates the file $CLOCK_STEPPED. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static _Atomic int64_t first_ms;

static long step_s(void)
{
    struct timespec now;
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    int64_t now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    atomic_compare_exchange_strong(&first_ms, &(int64_t){0}, now_ms);
    const char *step = getenv("CLOCK_STEP_S");
    const char *mark = getenv("CLOCK_STEPPED");
    if (now_ms - first_ms < 100 || !step || !mark)
        return 0;
    close(creat(mark, 0600));
    return strtol(step, NULL, 10);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    long step = step_s();
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)
        now->tv_sec += step;
    return result;
}

int gettimeofday(struct timeval *now, void *zone)
{
    int result = (int)syscall(SYS_gettimeofday, now, zone);
    now->tv_sec += step_s();
    return result;
}

time_t time(time_t *into)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (into)
        *into = now.tv_sec;
    return now.tv_sec;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
