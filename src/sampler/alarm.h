/* Sleeping, for a thread that knows when it will want to wake the time after.
 *
 * Setting the CPU's timer is dear, above all in a virtual machine. The kernel does it whenever one
 * fires, and again if a sleep then asks for an earlier moment. With the next wake already queued,
 * the second is saved. */
#pragma once

#include <stdint.h>

typedef struct {
    int fd;         /* -1 until it is needed */
    int64_t set_ns; /* 0 when it is not set */
} AlarmTimer;

typedef struct {
    AlarmTimer timers[2];
} Alarm;

Alarm alarm_make(void);

/* Gives back its descriptors. It may be used again. */
void alarm_close(Alarm *alarm);

/* `next_ns` is a guess at the next call's deadline. */
void alarm_sleep_until(Alarm *alarm, int64_t deadline_ns, int64_t next_ns);
