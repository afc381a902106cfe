#include "target/thread_probe.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TEXT_BYTES = 1024, CPU_FIELD = 39, STATE_FIELD = 3 };

int thread_open_file(const Process *process, pid_t tid, const char *name)
{
    char path[48];
    snprintf(path, sizeof path, "task/%d/%s", tid, name);
    return openat(process->proc_fd, path, O_RDONLY | O_CLOEXEC);
}

/* Keeps errno from the open where `fd` is -1. */
static bool read_text(int fd, char text[TEXT_BYTES])
{
    ssize_t size = fd < 0 ? -1 : pread(fd, text, TEXT_BYTES - 1, 0);
    text[size < 0 ? 0 : size] = '\0';
    return size > 0;
}

static bool read_and_close(int fd, char text[TEXT_BYTES])
{
    bool ok = read_text(fd, text);
    if (fd >= 0)
        close(fd);
    return ok;
}

Probe probe_parse_syscall(const char *text)
{
    if (*text == 'r')
        return (Probe){.activity = THREAD_RUNNING};
    char *rest;
    long number = strtol(text, &rest, 10);
    return (Probe){THREAD_ASLEEP, number == SYS_futex ? strtoull(rest, NULL, 16) : 0};
}

Probe probe_parse_stat(const char *text, int *cpu)
{
    const char *field = strrchr(text, ')'); /* the name before it may hold anything */
    *cpu = -1;
    if (!field || field[1] != ' ')
        return (Probe){.activity = THREAD_ASLEEP};
    field++;
    Probe probe = {.activity = field[1] == 'R' ? THREAD_RUNNING : THREAD_ASLEEP};
    for (int number = STATE_FIELD; field && number < CPU_FIELD; number++)
        field = strchr(field + 1, ' ');
    long value = field ? strtol(field, NULL, 10) : -1;
    *cpu = value < 0 || value > INT_MAX ? -1 : (int)value;
    return probe;
}

bool thread_probe_sees_futexes(const Process *process)
{
    char text[TEXT_BYTES];
    return read_and_close(thread_open_file(process, process->pid, "syscall"), text);
}

Probe thread_probe(const Process *process, pid_t tid, bool sees_futexes, int *kept_fd, bool keep)
{
    if (*kept_fd < 0)
        *kept_fd = thread_open_file(process, tid, sees_futexes ? "syscall" : "stat");
    char text[TEXT_BYTES];
    int cpu;
    Probe probe = {.activity = THREAD_ASLEEP};
    if (read_text(*kept_fd, text))
        probe = sees_futexes ? probe_parse_syscall(text) : probe_parse_stat(text, &cpu);
    else if (errno == ENOENT || errno == ESRCH)
        probe.activity = THREAD_GONE;
    if (!keep && *kept_fd >= 0) {
        close(*kept_fd);
        *kept_fd = -1;
    }
    return probe;
}

int thread_last_cpu(const Process *process, pid_t tid)
{
    char text[TEXT_BYTES];
    int cpu;
    read_and_close(thread_open_file(process, tid, "stat"), text);
    probe_parse_stat(text, &cpu);
    return cpu;
}

bool schedstat_read(int folder_fd, const char *name, SchedStat *stat)
{
    int fd = openat(folder_fd, name, O_RDONLY | O_CLOEXEC);
    bool ok = schedstat_reread(fd, stat);
    if (fd >= 0)
        close(fd);
    return ok;
}

bool schedstat_reread(int fd, SchedStat *stat)
{
    char text[TEXT_BYTES];
    read_text(fd, text);
    char *rest = text;
    stat->ran_ns = strtoull(rest, &rest, 10);
    stat->waited_ns = strtoull(rest, &rest, 10);
    stat->turns = strtoull(rest, &rest, 10);
    return stat->turns != 0;
}
