/* What the kernel says of one thread of the target. */
#pragma once

#include "target/process.h"

typedef enum { THREAD_ASLEEP, THREAD_RUNNING, THREAD_GONE } Activity;

typedef struct {
    Activity activity; /* ready to run counts as running */
    Address futex;     /* that it sleeps on, or 0 */
} Probe;

/* Whether probes can see futexes. That takes the target's own user, or CAP_DAC_READ_SEARCH. */
bool thread_probe_sees_futexes(const Process *process);

/* `*kept_fd` starts as -1. With `keep`, the file stays open there for the next probe. */
Probe thread_probe(const Process *process, pid_t tid, bool sees_futexes, int *kept_fd, bool keep);

/* The CPU on which it runs or last ran; -1 when unknown. */
int thread_last_cpu(const Process *process, pid_t tid);

typedef struct {
    uint64_t ran_ns, waited_ns, turns;
} SchedStat;

/* `name` is a schedstat file, such as "task/7/schedstat". False where the kernel keeps none. */
bool schedstat_read(int folder_fd, const char *name, SchedStat *stat);

bool schedstat_reread(int fd, SchedStat *stat);

/* A descriptor for one of the thread's files in /proc, or -1. */
int thread_open_file(const Process *process, pid_t tid, const char *name);

/* The parsers, over terminated text. */
Probe probe_parse_syscall(const char *text);
Probe probe_parse_stat(const char *text, int *cpu);
