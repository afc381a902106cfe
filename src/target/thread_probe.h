/* What the kernel says of one thread of the target. */
#pragma once

#include "target/process.h"

/* The files under /proc/PID/task. Tests supply their own. One serves one thread at a time. */
typedef struct ThreadFiles ThreadFiles;
struct ThreadFiles {
    /* Reads a file as terminated text, or sets errno. With a `kept_fd`, which starts as -1, the
     * file may stay open there for the next read. */
    bool (*read)(ThreadFiles *files, pid_t tid, const char *name, int *kept_fd, char *text,
                 size_t size_bytes);
    const Process *process;
    bool shows_calls; /* that takes the target's own user, or CAP_DAC_READ_SEARCH */
    unsigned kept_count;
};

ThreadFiles thread_files_of(const Process *process);

/* A descriptor for one of the thread's files, or -1. */
int thread_open_file(const Process *process, pid_t tid, const char *name);

typedef struct {
    ThreadFiles *files;
    pid_t tid;        /* 0 while it is unknown */
    bool keeps_files; /* for a thread that is asked about often */
    int probe_fd, schedstat_fd;
} ThreadHandle;

ThreadHandle thread_handle(ThreadFiles *files, pid_t tid);
void thread_handle_close(ThreadHandle *thread); /* it may be used again */

typedef enum { THREAD_ASLEEP, THREAD_RUNNING, THREAD_GONE } Activity;

enum { NO_SYSTEM_CALL = -1 };

typedef struct {
    Activity activity; /* ready to run counts as running */
    long number;       /* of the system call in which it sleeps, or NO_SYSTEM_CALL */
    uint64_t arguments[6];
    Address stack_pointer, program_counter; /* of a sleeping thread; 0 when unknown */
} Probe;

Probe thread_probe(ThreadHandle *thread);
Address probe_futex(const Probe *probe); /* that it sleeps on, or 0 */

/* The CPU on which it runs or last ran; -1 when unknown. */
int thread_last_cpu(ThreadHandle *thread);

/* `turns` rises as it gets a CPU, and `waited_ns` with it. `ran_ns` rises as it leaves the CPU, and
 * at the scheduler's ticks. */
typedef struct {
    uint64_t ran_ns, waited_ns, turns;
} SchedStat;

bool thread_schedstat(ThreadHandle *thread, SchedStat *stat); /* false where there is none */
SchedStat own_schedstat(void);                                /* of the calling thread */

/* How often it has left a CPU. False unless it is running or ready to. */
bool thread_count_switches(ThreadHandle *thread, uint64_t *switches);

/* The parsers, over terminated text. */
Probe probe_parse_syscall(const char *text);
Probe probe_parse_stat(const char *text, int *cpu);
