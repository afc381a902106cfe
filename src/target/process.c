#include "target/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "target/access.h"
#include "target/images.h"
#include "target/proc_text.h"
#include "target/root.h"

typedef MAP(pid_t, pid_t) TidMap;

/* Without it, mapping each of N threads would read N files. */
struct TidCache {
    pthread_mutex_t lock;
    TidMap ours_by_own, own_by_ours;
};

static bool read_status(int folder_fd, const char *name, ProcStatus *status)
{
    Buffer text = {0};
    bool was_read = proc_read(folder_fd, name, &text);
    int cause = was_read ? ESRCH : errno;
    bool parsed = was_read && proc_parse_status(cursor_over(text.items, text.count), status);
    vec_done(&text);
    errno = cause;
    return parsed;
}

static bool fail_with(int cause)
{
    errno = cause;
    return false;
}

static bool fail_to_find(pid_t pid, Error *error)
{
    if (errno != ENOENT && errno != ESRCH)
        return error_from_errno(error, "cannot open /proc/%d%s", pid,
                                errno == EMFILE ? " (raise ulimit -n)" : "");
    error_set(error,
              "there is no process %d: run tachyon-top with no PID to list the Python processes",
              pid);
    return fail_with(ESRCH);
}

static bool open_folder(Process *process, pid_t pid, ProcStatus *status, Error *error)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    if (!read_status(AT_FDCWD, path, status))
        return fail_to_find(pid, error);
    process->pid = status->tgid;
    snprintf(path, sizeof path, "/proc/%d", process->pid);
    process->proc_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (process->proc_fd < 0 || !read_status(process->proc_fd, "status", status))
        return fail_to_find(pid, error);
    return true;
}

static bool check_alive(const ProcStatus *status, Error *error)
{
    if (status->state != 'Z' && status->state != 'X')
        return true;
    if (status->thread_count > 1)
        error_set(error,
                  "process %d is a zombie: its main thread has exited, which hides its memory; "
                  "attach before that happens",
                  status->tgid);
    else
        error_set(error,
                  "process %d is a zombie: it has exited and its parent, %d, has not collected it; "
                  "attach to a running process",
                  status->tgid, status->parent);
    return fail_with(ESRCH);
}

static bool open_image(Process *process, const ProcStatus *status, Error *error)
{
    /* After vfork it has its parent's image, which would outlive its own exec. */
    if (syscall(SYS_kcmp, process->pid, status->parent, KCMP_VM, 0, 0) == 0) {
        error_set(error, "process %d is about to run another program: try again", process->pid);
        return fail_with(EAGAIN);
    }
    /* Unlike mem, maps is open to every user, so CAP_SYS_PTRACE is all that we need. */
    process->image_fd = openat(process->proc_fd, "maps", O_RDONLY | O_CLOEXEC);
    bool denied = process->image_fd < 0 && (errno == EACCES || errno == EPERM);
    if (process->image_fd < 0 && !denied)
        return fail_to_find(process->pid, error);

    Memory memory = memory_of_process(process->pid);
    uint64_t ignored;
    memory_read_word(&memory, 0, &ignored);
    if (memory.fatal_errno == ESRCH) {
        error_set(error, "process %d is a kernel thread or is exiting: give a Python process",
                  process->pid);
        return fail_with(ESRCH);
    }
    if (memory.fatal_errno == ENOSYS) {
        error_set(error,
                  "cannot read process %d: there is no process_vm_readv here; allow it in the "
                  "sandbox's seccomp profile, or use a kernel with CONFIG_CROSS_MEMORY_ATTACH",
                  process->pid);
        return fail_with(EPERM);
    }
    if (!denied && memory.fatal_errno != EPERM)
        return true;
    AccessFacts facts = access_gather(status);
    access_explain(&facts, error);
    return fail_with(EPERM);
}

bool process_open(Process *process, pid_t pid, Error *error)
{
    *process = (Process){.pid = pid, .proc_fd = -1, .image_fd = -1};
    ProcStatus status = {0};
    if (!open_folder(process, pid, &status, error) || !check_alive(&status, error) ||
        !open_image(process, &status, error)) {
        int cause = errno;
        process_close(process);
        return fail_with(cause);
    }
    process->images = alloc_zeroed(1, sizeof *process->images);
    process->in_pid_namespace = status.in_pid_namespace;
    process->own_pid = status.in_pid_namespace ? status.own_id : process->pid;
    if (process->in_pid_namespace) {
        process->tids = alloc_zeroed(1, sizeof *process->tids);
        pthread_mutex_init(&process->tids->lock, NULL);
    }
    return true;
}

void process_close(Process *process)
{
    if (process->proc_fd >= 0)
        close(process->proc_fd);
    if (process->image_fd >= 0)
        close(process->image_fd);
    if (process->images)
        images_done(&process->images->images);
    free(process->images);
    if (process->tids) {
        pthread_mutex_destroy(&process->tids->lock);
        map_done(&process->tids->ours_by_own);
        map_done(&process->tids->own_by_ours);
        free(process->tids);
    }
    *process = (Process){.pid = process->pid, .proc_fd = -1, .image_fd = -1};
}

bool process_is_current(const Process *process)
{
    char first;
    return pread(process->image_fd, &first, 1, 0) == 1;
}

static pid_t read_own_tid(const Process *process, pid_t tid)
{
    char name[64];
    snprintf(name, sizeof name, "task/%d/status", tid);
    ProcStatus status;
    return read_status(process->proc_fd, name, &status) ? status.own_id : 0;
}

/* Reads the threads that are new, and forgets those that have ended. */
static void refresh_tids(const Process *process, TidCache *cache)
{
    int fd = openat(process->proc_fd, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *threads = fd < 0 ? NULL : fdopendir(fd);
    if (!threads)
        return;
    TidMap before = cache->own_by_ours;
    cache->own_by_ours = (TidMap){0};
    map_clear(&cache->ours_by_own);
    for (const struct dirent *entry; (entry = readdir(threads));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        const pid_t *known = map_find(&before, tid);
        pid_t own = known ? *known : tid ? read_own_tid(process, tid) : 0;
        if (own) {
            *map_slot(&cache->own_by_ours, tid) = own;
            *map_slot(&cache->ours_by_own, own) = tid;
        }
    }
    map_done(&before);
    closedir(threads);
}

bool process_pid_namespace(const Process *process, PidNamespace *pid_namespace)
{
    struct stat status;
    if (fstatat(process->proc_fd, "ns/pid", &status, 0) != 0)
        return false;
    *pid_namespace =
        (PidNamespace){(uint64_t)major(status.st_dev) << 20 | minor(status.st_dev), status.st_ino};
    return true;
}

bool process_has_thread(const Process *process, pid_t tid)
{
    char name[32];
    snprintf(name, sizeof name, "task/%d", tid);
    return faccessat(process->proc_fd, name, F_OK, 0) == 0 || (errno != ENOENT && errno != ESRCH);
}

pid_t process_map_tid(const Process *process, pid_t own_tid)
{
    TidCache *cache = process->tids;
    if (!cache)
        return process_has_thread(process, own_tid) ? own_tid : 0;
    pthread_mutex_lock(&cache->lock);
    const pid_t *found = map_find(&cache->ours_by_own, own_tid);
    if (!found || read_own_tid(process, *found) != own_tid) {
        if (found) /* the id was reused */
            map_remove(&cache->own_by_ours, *found);
        refresh_tids(process, cache);
        found = map_find(&cache->ours_by_own, own_tid);
    }
    pid_t tid = found ? *found : 0;
    pthread_mutex_unlock(&cache->lock);
    return tid;
}

void process_describe(const Process *process, ProcessInfo *info)
{
    *info = (ProcessInfo){.pid = process->pid};
    Buffer text = {0};
    ProcStat stat;
    if (proc_read(process->proc_fd, "stat", &text) &&
        proc_parse_stat(cursor_over(text.items, text.count), &stat)) {
        info->parent_pid = stat.parent;
        /* Coarser than the noise of reading two clocks, so that it is part of a ProcessKey. */
        info->started_wall_ns = (clock_wall_ns() - proc_age_ns(&stat)) / NS_PER_MS * NS_PER_MS;
    }
    if (proc_read(process->proc_fd, "cmdline", &text))
        proc_parse_command(cursor_over(text.items, text.count), info->command,
                           sizeof info->command);
    vec_done(&text);

    char path[PATH_MAX];
    ssize_t length = readlinkat(process->proc_fd, "cwd", path, sizeof path - 1);
    path[MAX(length, 0)] = '\0';
    const char *directory = root_own_path(process, path);
    text_copy_clean(info->directory, sizeof info->directory, directory);
}
