#include "sampler/priority.h"

#include <fcntl.h>
#include <sched.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "target/proc_text.h"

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

/* Both kinds of file begin with a digit only when there is a limit. */
static bool is_limited(const char *mount, char *group, const char *file)
{
    Buffer text = {0};
    bool limited = false;
    for (char *end = strchr(group, '\0'); end && !limited; end = strrchr(group, '/')) {
        *end = '\0';
        char *path = alloc_format("/sys/fs/cgroup%s%s/%s", mount, group, file);
        limited = proc_read(AT_FDCWD, path, &text) && strtol(buffer_text(&text), NULL, 10) > 0;
        free(path);
    }
    vec_done(&text);
    return limited;
}

bool priority_has_quota(void)
{
    Buffer text = {0};
    proc_read(AT_FDCWD, "/proc/self/cgroup", &text);
    buffer_text(&text);
    bool limited = false;
    for (char *rest = text.items, *line; !limited && (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && !*controllers)
            limited = is_limited("", line, "cpu.max");
        else if (line && (strcmp(controllers, "cpu") == 0 || strstr(controllers, "cpu,")))
            limited = is_limited("/cpu", line, "cpu.cfs_quota_us");
    }
    vec_done(&text);
    return limited;
}
