#include "target/thread_probe.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TEXT_BYTES = 1024, STATUS_BYTES = 8192, CPU_FIELD = 39, STATE_FIELD = 3, MOST_KEPT = 64 };

int thread_open_file(const Process *process, pid_t tid, const char *name)
{
    char path[48];
    snprintf(path, sizeof path, "task/%d/%s", tid, name);
    return openat(process->proc_fd, path, O_RDONLY | O_CLOEXEC);
}

/* Keeps errno from the open where `fd` is -1. */
static bool read_text(int fd, char *text, size_t size_bytes)
{
    ssize_t size = fd < 0 ? -1 : pread(fd, text, size_bytes - 1, 0);
    text[size < 0 ? 0 : size] = '\0';
    return size > 0;
}

static bool read_from_proc(ThreadFiles *files, pid_t tid, const char *name, int *kept_fd,
                           char *text, size_t size_bytes)
{
    if (kept_fd && *kept_fd >= 0)
        return read_text(*kept_fd, text, size_bytes);
    int fd = thread_open_file(files->process, tid, name);
    bool ok = read_text(fd, text, size_bytes);
    if (ok && kept_fd && files->kept_count < MOST_KEPT) {
        *kept_fd = fd;
        files->kept_count++;
    } else if (fd >= 0) {
        close(fd);
    }
    return ok;
}

ThreadFiles thread_files_of(const Process *process)
{
    ThreadFiles files = {.read = read_from_proc, .process = process};
    char text[TEXT_BYTES];
    files.shows_calls = read_from_proc(&files, process->pid, "syscall", NULL, text, sizeof text);
    return files;
}

ThreadHandle thread_handle(ThreadFiles *files, pid_t tid)
{
    return (ThreadHandle){.files = files, .tid = tid, .probe_fd = -1, .schedstat_fd = -1};
}

void thread_handle_close(ThreadHandle *thread)
{
    int kept[] = {thread->probe_fd, thread->schedstat_fd};
    for (size_t at = 0; at < COUNT_OF(kept); at++) {
        if (kept[at] >= 0) {
            close(kept[at]);
            thread->files->kept_count--;
        }
    }
    *thread = thread_handle(thread->files, thread->tid);
}

static bool read_file(ThreadHandle *thread, const char *name, int *kept_fd, char text[TEXT_BYTES])
{
    return thread->files->read(thread->files, thread->tid, name,
                               thread->keeps_files ? kept_fd : NULL, text, TEXT_BYTES);
}

Probe probe_parse_syscall(const char *text)
{
    if (*text == 'r')
        return (Probe){.activity = THREAD_RUNNING, .number = NO_SYSTEM_CALL};
    char *rest;
    Probe probe = {.activity = THREAD_ASLEEP, .number = strtol(text, &rest, 10)};
    for (size_t at = 0; probe.number != NO_SYSTEM_CALL && at < COUNT_OF(probe.arguments); at++)
        probe.arguments[at] = strtoull(rest, &rest, 16);
    probe.stack_pointer = strtoull(rest, &rest, 16);
    probe.program_counter = strtoull(rest, &rest, 16);
    return probe;
}

Probe probe_parse_stat(const char *text, int *cpu)
{
    Probe probe = {.activity = THREAD_ASLEEP, .number = NO_SYSTEM_CALL};
    const char *field = strrchr(text, ')'); /* the name before it may hold anything */
    *cpu = -1;
    if (!field || field[1] != ' ')
        return probe;
    field++;
    probe.activity = field[1] == 'R' ? THREAD_RUNNING : THREAD_ASLEEP;
    for (int number = STATE_FIELD; field && number < CPU_FIELD; number++)
        field = strchr(field + 1, ' ');
    long value = field ? strtol(field, NULL, 10) : -1;
    *cpu = value < 0 || value > INT_MAX ? -1 : (int)value;
    return probe;
}

Probe thread_probe(ThreadHandle *thread)
{
    bool shows_calls = thread->files->shows_calls;
    char text[TEXT_BYTES];
    int cpu;
    if (read_file(thread, shows_calls ? "syscall" : "stat", &thread->probe_fd, text))
        return shows_calls ? probe_parse_syscall(text) : probe_parse_stat(text, &cpu);
    bool is_gone = errno == ENOENT || errno == ESRCH;
    return (Probe){.activity = is_gone ? THREAD_GONE : THREAD_ASLEEP, .number = NO_SYSTEM_CALL};
}

Address probe_futex(const Probe *probe)
{
    return probe->number == SYS_futex ? probe->arguments[0] : 0;
}

int thread_last_cpu(ThreadHandle *thread)
{
    char text[TEXT_BYTES];
    int cpu;
    read_file(thread, "stat", NULL, text);
    probe_parse_stat(text, &cpu);
    return cpu;
}

static SchedStat parse_schedstat(char *text)
{
    SchedStat stat;
    stat.ran_ns = strtoull(text, &text, 10);
    stat.waited_ns = strtoull(text, &text, 10);
    stat.turns = strtoull(text, &text, 10);
    return stat;
}

bool thread_schedstat(ThreadHandle *thread, SchedStat *stat)
{
    char text[TEXT_BYTES];
    read_file(thread, "schedstat", &thread->schedstat_fd, text);
    *stat = parse_schedstat(text);
    return stat->turns != 0;
}

SchedStat own_schedstat(void)
{
    char text[TEXT_BYTES];
    int fd = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    read_text(fd, text, sizeof text);
    if (fd >= 0)
        close(fd);
    return parse_schedstat(text);
}

bool thread_count_switches(ThreadHandle *thread, uint64_t *switches)
{
    static const char label[] = "voluntary_ctxt_switches:\t"; /* and, after it, "nonvoluntary" */
    char text[STATUS_BYTES];
    thread->files->read(thread->files, thread->tid, "status", NULL, text, sizeof text);
    char *rest = strstr(text, "\nState:\tR");
    *switches = 0;
    for (int line = 0; line < 2 && rest && (rest = strstr(rest, label)); line++)
        *switches += strtoull(rest + strlen(label), &rest, 10);
    return rest != NULL;
}
