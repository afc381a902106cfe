#include "capture/scheduling.h"

#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "target/cgroup.h"

#define SHORT_SLICE_NS (100 * NS_PER_US) /* the least that the kernel allows */

typedef struct { /* the kernel's sched_attr, which older C libraries lack */
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime_ns, deadline_ns, period_ns;
} Attributes;

Priority priority_set(Priority wanted)
{
    Attributes real_time = {.size = sizeof real_time, .policy = SCHED_FIFO, .priority = 1};
    if (wanted == PRIORITY_REAL_TIME && syscall(SYS_sched_setattr, 0, &real_time, 0) == 0)
        return PRIORITY_REAL_TIME;
    Attributes fair = {.size = sizeof fair,
                       .policy = SCHED_OTHER,
                       .nice = getpriority(PRIO_PROCESS, 0),
                       .runtime_ns = wanted == PRIORITY_PLAIN ? 0 : SHORT_SLICE_NS};
    /* Older kernels accept the slice and ignore it. */
    bool has_slice = syscall(SYS_sched_setattr, 0, &fair, 0) == 0 &&
                     syscall(SYS_sched_getattr, 0, &fair, sizeof fair, 0) == 0 &&
                     fair.runtime_ns == SHORT_SLICE_NS;
    return has_slice ? PRIORITY_SHORT_SLICE : PRIORITY_PLAIN;
}

static bool has_quota(void)
{
    Cgroup cgroup = cgroup_read(getpid());
    bool limited = cgroup.cpu.amount > 0;
    cgroup_done(&cgroup);
    return limited;
}

bool priority_may_be_real_time(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_RTTIME, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY && !has_quota();
}

CpuPlacement placement_of_caller(void)
{
    CpuPlacement placement = {.pinned_cpu = -1, .avoided_cpu = -1};
    sched_getaffinity(0, sizeof placement.allowed, &placement.allowed);
    return placement;
}

static bool place(CpuPlacement *placement, int pinned_cpu, int avoided_cpu)
{
    if (pinned_cpu == placement->pinned_cpu && avoided_cpu == placement->avoided_cpu)
        return true;
    cpu_set_t cpus = placement->allowed;
    if (pinned_cpu >= 0) {
        CPU_ZERO(&cpus);
        CPU_SET((size_t)pinned_cpu, &cpus);
        CPU_AND(&cpus, &cpus, &placement->allowed);
    }
    if (avoided_cpu >= 0)
        CPU_CLR((size_t)avoided_cpu, &cpus);
    if (CPU_COUNT(&cpus) == 0 || sched_setaffinity(0, sizeof cpus, &cpus) < 0)
        return false;
    placement->pinned_cpu = pinned_cpu;
    placement->avoided_cpu = avoided_cpu;
    return true;
}

bool placement_pin(CpuPlacement *placement, int cpu)
{
    return place(placement, cpu, -1);
}

bool placement_avoid(CpuPlacement *placement, int cpu)
{
    return place(placement, -1, cpu);
}

void placement_reset(CpuPlacement *placement)
{
    place(placement, -1, -1);
}
