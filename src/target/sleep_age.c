#include "target/sleep_age.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>

#include "base/clock.h"
#include "target/proc_text.h"

static int64_t last_ran_ns(SleepAges *ages, int folder_fd, const char *path)
{
    if (!proc_read(folder_fd, path, &ages->text))
        return 0;
    /* The thread's name comes first, and is too short to imitate this. */
    const char *field = strstr(buffer_text(&ages->text), "-\nse.exec_start  ");
    const char *value = field ? strchr(field, ':') : NULL;
    return value ? (int64_t)(strtod(value + 1, NULL) * (double)NS_PER_MS) : 0;
}

static int64_t read_clock_of(SleepAges *ages, int cpu)
{
    cpu_set_t before;
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET((size_t)cpu, &only);
    if (sched_getaffinity(0, sizeof before, &before) != 0 ||
        sched_setaffinity(0, sizeof only, &only) != 0)
        return 0;
    int64_t now_ns = last_ran_ns(ages, AT_FDCWD, "/proc/thread-self/sched");
    sched_setaffinity(0, sizeof before, &before);
    return now_ns;
}

int64_t sleep_age_ns(SleepAges *ages, ThreadHandle *thread)
{
    int cpu = thread_last_cpu(thread);
    if (cpu < 0 || cpu >= CPU_SETSIZE)
        return 0;
    if (map_add(&ages->now_ns, cpu))
        *map_slot(&ages->now_ns, cpu) = read_clock_of(ages, cpu);
    char path[32];
    snprintf(path, sizeof path, "task/%d/sched", thread->tid);
    int64_t ran_ns = last_ran_ns(ages, thread->files->process->proc_fd, path);
    return ran_ns > 0 ? MAX(0, *map_slot(&ages->now_ns, cpu) - ran_ns) : 0;
}

void sleep_ages_done(SleepAges *ages)
{
    map_done(&ages->now_ns);
    vec_done(&ages->text);
}
