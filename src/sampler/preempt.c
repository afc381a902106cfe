#include "sampler/preempt.h"

#include <stdio.h>
#include <sys/resource.h>

enum { RSEQ_CPU_ID = 4 }; /* in struct rseq */

/* From 2.35, glibc registers an rseq area for each thread, at a fixed offset from the thread
 * pointer. The kernel writes the CPU's number there before the thread runs on a new one. */
static bool find_rseq(Preempter *preempter, Memory *memory)
{
#ifdef __x86_64__ /* elsewhere a pthread id is not the thread pointer */
    Address offset = process_find_symbol(preempter->process, "/ld-", "__rseq_offset");
    Address size = offset ? process_find_symbol(preempter->process, "/ld-", "__rseq_size") : 0;
    uint32_t size_bytes;
    return size && memory_read(memory, size, &size_bytes, sizeof size_bytes) && size_bytes &&
           memory_read(memory, offset, &preempter->rseq_offset, sizeof preempter->rseq_offset);
#else
    (void)preempter;
    (void)memory;
    return false;
#endif
}

void preempter_init(Preempter *preempter, const Process *process, Memory *memory)
{
    *preempter = (Preempter){.process = process, .pinned_cpu = -1};
    preempter->has_rseq = find_rseq(preempter, memory);
    sched_getaffinity(0, sizeof preempter->allowed, &preempter->allowed);
}

static long own_switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

Address preempter_begin(Preempter *preempter, pid_t tid, uint64_t pthread_id)
{
    preempter->own_switches = own_switches();
    preempter->own_cpu = sched_getcpu();
    if (preempter->has_rseq)
        return pthread_id + (Address)preempter->rseq_offset + RSEQ_CPU_ID;
    /* A thread that is on our CPU between two equal counts of its turns has not run. */
    snprintf(preempter->schedstat_name, sizeof preempter->schedstat_name, "task/%d/schedstat", tid);
    schedstat_read(preempter->process->proc_fd, preempter->schedstat_name, &preempter->before);
    preempter->thread_cpu = thread_last_cpu(preempter->process, tid);
    return 0;
}

int preempter_thread_cpu(Preempter *preempter, int32_t guard_value)
{
    int cpu = preempter->has_rseq ? guard_value : preempter->thread_cpu;
    return cpu >= 0 && cpu < CPU_SETSIZE ? cpu : -1;
}

bool preempter_proves(Preempter *preempter, int32_t guard_value)
{
    if (preempter_thread_cpu(preempter, guard_value) != preempter->own_cpu)
        return false;
    SchedStat after;
    if (!preempter->has_rseq &&
        (!schedstat_read(preempter->process->proc_fd, preempter->schedstat_name, &after) ||
         after.turns != preempter->before.turns || after.ran_ns != preempter->before.ran_ns))
        return false;
    return own_switches() == preempter->own_switches;
}

bool preempter_follow(Preempter *preempter, int cpu)
{
    if (cpu == preempter->pinned_cpu)
        return true;
    cpu_set_t cpus = preempter->allowed;
    if (cpu >= 0) {
        CPU_ZERO(&cpus);
        CPU_SET((size_t)cpu, &cpus);
    }
    if ((cpu >= 0 && !CPU_ISSET((size_t)cpu, &preempter->allowed)) ||
        sched_setaffinity(0, sizeof cpus, &cpus) < 0) {
        preempter->out_of_reach++;
        return false;
    }
    preempter->pinned_cpu = cpu;
    return true;
}
