/* How the kernel schedules the calling thread. */
#pragma once

#include <sched.h>
#include <stdbool.h>

typedef enum {
    PRIORITY_PLAIN,
    PRIORITY_SHORT_SLICE, /* from Linux 6.12 it wakes ahead of threads of the same niceness */
    PRIORITY_REAL_TIME,   /* SCHED_FIFO, at its lowest */
} Priority;

/* Asks for a priority, and returns the best that the kernel granted, which may be lower. */
Priority priority_set(Priority wanted);

/* Real-time threads escape a CPU quota, and whoever set ours meant it. And under RLIMIT_RTTIME the
 * kernel kills one that runs too long. */
bool priority_may_be_real_time(void);

typedef struct {
    cpu_set_t allowed;
    int pinned_cpu, avoided_cpu; /* -1 for none */
} CpuPlacement;

CpuPlacement placement_of_caller(void);

/* Keeps the calling thread on a CPU, or off it. False when it may use no such CPU. */
bool placement_pin(CpuPlacement *placement, int cpu);
bool placement_avoid(CpuPlacement *placement, int cpu);
void placement_reset(CpuPlacement *placement);
