/* How the kernel schedules the calling thread. */
#pragma once

#include <stdbool.h>

typedef enum {
    PRIORITY_PLAIN,
    PRIORITY_SHORT_SLICE, /* from Linux 6.12 it wakes ahead of threads of the same niceness */
    PRIORITY_REAL_TIME,   /* SCHED_FIFO, at its lowest */
} Priority;

/* Asks for a priority, and returns the best that the kernel granted, which may be lower. */
Priority priority_set(Priority wanted);

/* Whether a CPU quota limits our cgroup or one above it. */
bool priority_has_quota(void);
