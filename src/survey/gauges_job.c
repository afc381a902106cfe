/* Reads a process's gauges: four times a second while it is busy, and otherwise every two seconds,
 * for the price of one system call if it has not run at all. */
#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "survey/job.h"
#include "target/cgroup.h"
#include "target/proc_text.h"

enum {
    GAUGES_REST = 200, /* after a run, the job lets its CPU time pass so many times over */
    CALM_SHARE = 200,  /* a process that uses less than one part in so many of a CPU is not busy */
};

#define BUSY_GAP_NS (250 * NS_PER_MS)
#define SHORTEST_GAP_NS (200 * NS_PER_MS)
#define IDLE_GAP_NS (2 * NS_PER_S)
#define IDLE_MEMORY_GAP_NS (30 * NS_PER_S) /* the kernel may swap it out */
#define LIMITS_GAP_NS (30 * NS_PER_S)
#define CHARGED_GAP_NS NS_PER_S
#define CALM_CHARGED_GAP_NS (10 * NS_PER_S)

typedef struct {
    bool has_clock;
    clockid_t cpu_clock;
    Cgroup cgroup;
    int64_t limits_due_ns, memory_due_ns;
    int64_t read_ns, charged_ns; /* when the CPU time and the group's memory were last read */
} GaugesJob;

/* A level holds until the next reading, so only its changes are posted. One that is never posted,
 * such as a limit that was never set, reads as 0. */
static void post(const JobRun *run, GaugeKind gauge, uint64_t amount)
{
    int64_t value = (int64_t)MIN(amount, INT64_MAX);
    if (GAUGE_INFO[gauge].is_total || value != run->context->gauges[gauge])
        feed_post_gauge(run->context->feed, gauge, job_time_ns(run), value);
    run->context->gauges[gauge] = value;
}

/* Returns whether it has run since the last reading. */
static bool read_cpu_time(GaugesJob *job, const JobRun *run, bool is_last)
{
    const Process *process = run->survey->process;
    job->has_clock = job->has_clock || clock_getcpuclockid(process->pid, &job->cpu_clock) == 0;
    struct timespec time;
    if (!job->has_clock || clock_gettime(job->cpu_clock, &time) != 0)
        return false;
    int64_t cpu_ns = time.tv_sec * NS_PER_S + time.tv_nsec;
    bool has_run = cpu_ns != run->context->gauges[GAUGE_CPU_NS];
    /* The clock goes by the PID, which may since have been given to another process. */
    if ((has_run || is_last) && faccessat(process->proc_fd, "stat", F_OK, 0) != 0)
        return false;
    post(run, GAUGE_CPU_NS, (uint64_t)cpu_ns);
    return has_run;
}

static void read_limits(GaugesJob *job, const JobRun *run)
{
    const Process *process = run->survey->process;
    Buffer text = {0};
    if (proc_read(process->proc_fd, "limits", &text)) {
        post(run, GAUGE_DESCRIPTOR_LIMIT, proc_number_after(&text, "\nMax open files"));
        cgroup_done(&job->cgroup);
        job->cgroup = cgroup_read(process->pid);
        post(run, GAUGE_MEMORY_LIMIT, job->cgroup.memory.amount);
        post(run, GAUGE_CPU_QUOTA, job->cgroup.cpu.amount);
    }
    vec_done(&text);
    job->limits_due_ns = run->now_ns + LIMITS_GAP_NS;
}

static bool count_descriptors(const Process *process, uint64_t *count)
{
    struct stat folder;
    if (fstatat(process->proc_fd, "fd", &folder, 0) != 0)
        return false;
    *count = (uint64_t)folder.st_size; /* from Linux 6.2 */
    if (*count)
        return true;
    int fd = openat(process->proc_fd, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries)
        return false;
    for (const struct dirent *entry; (entry = readdir(entries));)
        *count += entry->d_name[0] != '.';
    closedir(entries);
    return true;
}

static void read_levels(GaugesJob *job, const JobRun *run)
{
    const Process *process = run->survey->process;
    Buffer text = {0};
    uint64_t resident_kib =
        proc_read(process->proc_fd, "status", &text) ? proc_number_after(&text, "\nVmRSS:") : 0;
    if (resident_kib) { /* one that has ended has none */
        bool has_moved = (int64_t)resident_kib << 10 != run->context->gauges[GAUGE_RESIDENT];
        post(run, GAUGE_RESIDENT, resident_kib << 10);
        post(run, GAUGE_ANONYMOUS, proc_number_after(&text, "\nRssAnon:") << 10);
        post(run, GAUGE_SWAPPED, proc_number_after(&text, "\nVmSwap:") << 10);
        if (run->now_ns - job->charged_ns >= (has_moved ? CHARGED_GAP_NS : CALM_CHARGED_GAP_NS)) {
            post(run, GAUGE_MEMORY_CHARGED, cgroup_charged_bytes(&job->cgroup));
            job->charged_ns = run->now_ns;
        }
        uint64_t count;
        if (count_descriptors(process, &count))
            post(run, GAUGE_DESCRIPTORS, count);
    }
    vec_done(&text);
    cpu_set_t cpus[8];
    if (sched_getaffinity(process->pid, sizeof cpus, cpus) == 0)
        post(run, GAUGE_CPU_COUNT, (uint64_t)CPU_COUNT_S(sizeof cpus, cpus));
    job->memory_due_ns = run->now_ns + IDLE_MEMORY_GAP_NS;
}

static void read_all(GaugesJob *job, const JobRun *run, bool is_last)
{
    bool has_run = read_cpu_time(job, run, is_last);
    if (!job->limits_due_ns || (has_run && run->now_ns >= job->limits_due_ns))
        read_limits(job, run);
    if (job->cgroup.cpu.amount && (has_run || is_last))
        post(run, GAUGE_THROTTLED_NS, cgroup_throttled_ns(&job->cgroup));
    if (has_run || run->now_ns >= job->memory_due_ns)
        read_levels(job, run);
}

static void read_gauges(void *state, JobRun *run)
{
    GaugesJob *job = state;
    int64_t before_ns = run->context->gauges[GAUGE_CPU_NS];
    read_all(job, run, false);
    int64_t used_ns = run->context->gauges[GAUGE_CPU_NS] - before_ns;
    bool is_busy = !job->read_ns || used_ns * CALM_SHARE > run->now_ns - job->read_ns;
    job->read_ns = run->now_ns;
    int64_t rest_ns = MIN(job_cost_ns(run) * GAUGES_REST, IDLE_GAP_NS);
    run->allowed_ns = run->now_ns + MAX(rest_ns, is_busy ? SHORTEST_GAP_NS : IDLE_GAP_NS / 2);
    run->due_ns = run->now_ns + MAX(rest_ns, is_busy ? BUSY_GAP_NS : IDLE_GAP_NS);
    run->context->calm_until_ns = is_busy ? 0 : run->due_ns;
}

static void read_last(void *state, JobRun *run)
{
    read_all(state, run, true);
}

static void release(void *state)
{
    GaugesJob *job = state;
    cgroup_done(&job->cgroup);
}

const JobType gauges_job = {
    .state_bytes = sizeof(GaugesJob),
    .early_ns = IDLE_GAP_NS,
    .run = read_gauges,
    .finish = read_last,
    .done = release,
};
