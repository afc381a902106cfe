#include "sampler/alarm.h"

#include <stdbool.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"

Alarm alarm_make(void)
{
    return (Alarm){{{.fd = -1}, {.fd = -1}}};
}

void alarm_close(Alarm *alarm)
{
    for (int at = 0; at < 2; at++)
        if (alarm->timers[at].fd >= 0)
            close(alarm->timers[at].fd);
    *alarm = alarm_make();
}

static bool set(AlarmTimer *timer, int64_t time_ns)
{
    if (timer->set_ns == time_ns)
        return true;
    if (timer->fd < 0)
        timer->fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    struct itimerspec when = {.it_value = clock_timespec(time_ns)};
    bool ok = timer->fd >= 0 && timerfd_settime(timer->fd, TFD_TIMER_ABSTIME, &when, NULL) == 0;
    timer->set_ns = ok ? time_ns : 0;
    return ok;
}

void alarm_sleep_until(Alarm *alarm, int64_t deadline_ns, int64_t next_ns)
{
    bool second_is_ready = alarm->timers[1].set_ns == deadline_ns;
    AlarmTimer *timer = &alarm->timers[second_is_ready];
    bool is_set = set(timer, deadline_ns);
    set(&alarm->timers[!second_is_ready], next_ns);
    timer->set_ns = 0;
    uint64_t firings;
    /* Sampling must go on when descriptors have run out. */
    if (!is_set || read(timer->fd, &firings, sizeof firings) < 0)
        clock_sleep_until(deadline_ns);
}
