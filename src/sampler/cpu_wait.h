/* Tells whether a thread that the kernel calls running has a CPU, or waits for one: behind other
 * threads, or throttled by a quota. While its accounts show little waiting, that costs one read of
 * them every few ticks. */
#pragma once

#include "capture/observation.h"

/* A zeroed one is ready. */
typedef struct {
    bool is_waiting;
    SchedStat stat;
    int64_t read_ns;
    uint64_t window_waited_ns;
    int64_t window_start_ns, contended_until_ns;
    int64_t unshown_ran_ns, unshown_waited_ns; /* in the kernel's accounts, but in no sample */
    int64_t uncounted_turns;
} CpuWait;

/* Brings `is_waiting` up to date. `presence` is what this tick's reading has shown. Returns whether
 * that took more than the accounts. */
bool cpu_wait_update(CpuWait *wait, ThreadHandle *thread, Presence presence, int64_t now_ns);

/* Call it for each sample in which the thread is running or ready to. */
void cpu_wait_count_sample(CpuWait *wait, int64_t weight_ns);
