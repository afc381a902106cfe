/* Holding a thread still by running on its CPU, and proving that it was held.
 *
 * A read is proved when the thread last ran on our CPU, and we kept that CPU throughout. */
#pragma once

#include <sched.h>

#include "target/thread_probe.h"

typedef struct {
    const Process *process; /* borrowed */
    bool has_rseq;
    int64_t rseq_offset; /* from a thread's pthread id to the CPU number that the kernel keeps */
    cpu_set_t allowed;
    int pinned_cpu;        /* -1 when we are free to move */
    unsigned out_of_reach; /* times that a thread ran where we may not */

    /* The attempt under way. */
    int own_cpu;
    long own_switches;
    char schedstat_name[40];
    SchedStat before; /* without rseq */
    int thread_cpu;   /* likewise */
} Preempter;

void preempter_init(Preempter *preempter, const Process *process, Memory *memory);

/* Call it just before reading. Returns the address that each read must end with, or 0. */
Address preempter_begin(Preempter *preempter, pid_t tid, uint64_t pthread_id);

/* `guard_value` is what the last read found at that address. -1 when the CPU is unknown. */
int preempter_thread_cpu(Preempter *preempter, int32_t guard_value);
bool preempter_proves(Preempter *preempter, int32_t guard_value);

/* Moves the calling thread to the CPU and keeps it there; -1 lets it go again. */
bool preempter_follow(Preempter *preempter, int cpu);
