#include "target/family.h"

#include <dirent.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/map.h"

enum { PROBE_LIMIT = 1024 };

/* In case the newest PID is not what it seems, as where a container fakes /proc/loadavg. */
#define SWEEP_INTERVAL_NS (5 * NS_PER_S)

static void add_if_process(Relatives *relatives, pid_t pid)
{
    ProcStat stat;
    if (pid > 0 && proc_stat_of(pid, &stat) && !stat.is_thread && !stat.is_kernel &&
        stat.state != 'Z')
        vec_push(relatives, (Relative){pid, stat});
}

static int compare_age(const void *left, const void *right)
{
    const Relative *a = left;
    const Relative *b = right;
    int order = COMPARE(a->stat.start_ticks, b->stat.start_ticks);
    return order ? order : COMPARE(a->pid, b->pid);
}

Relatives family_everyone(void)
{
    Relatives everyone = {0};
    DIR *folder = opendir("/proc");
    if (!folder)
        return everyone;
    for (const struct dirent *entry; (entry = readdir(folder));)
        add_if_process(&everyone, (pid_t)strtol(entry->d_name, NULL, 10));
    closedir(folder);
    vec_sort(&everyone, compare_age);
    return everyone;
}

Relatives family_descendants(pid_t ancestor)
{
    Relatives everyone = family_everyone();
    Relatives descendants = {0};
    SET(pid_t) family = {0};
    map_add(&family, ancestor);
    for (size_t at = 0; at < everyone.count; at++) {
        const Relative *relative = &everyone.items[at];
        if (map_find(&family, relative->stat.parent)) {
            map_add(&family, relative->pid);
            vec_push(&descendants, *relative);
        }
    }
    map_done(&family);
    vec_done(&everyone);
    return descendants;
}

static pid_t read_last_pid(void)
{
    Buffer text = {0};
    proc_read(AT_FDCWD, "/proc/loadavg", &text);
    pid_t pid = proc_parse_last_pid(cursor_over(text.items, text.count));
    vec_done(&text);
    return pid;
}

FamilyWatch family_watch_after(pid_t pid)
{
    return (FamilyWatch){pid, pid, clock_now_ns() + SWEEP_INTERVAL_NS};
}

Relatives family_look(FamilyWatch *watch)
{
    /* A PID is given out a moment before its process appears, so each gets two looks. */
    pid_t after = watch->previous_pid;
    pid_t newest = read_last_pid();
    watch->previous_pid = watch->last_pid ? watch->last_pid : newest;
    watch->last_pid = newest;
    int64_t now_ns = clock_now_ns();
    if (now_ns >= watch->next_sweep_ns || newest < after || newest - after > PROBE_LIMIT) {
        watch->next_sweep_ns = now_ns + SWEEP_INTERVAL_NS;
        return family_everyone();
    }
    Relatives newcomers = {0};
    for (pid_t pid = after + 1; pid <= newest; pid++)
        add_if_process(&newcomers, pid);
    return newcomers;
}
