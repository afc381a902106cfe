#include "session/sources.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"
#include "target/root.h"

#define START_PRECISION_NS (20 * NS_PER_MS) /* the kernel rounds a process's start down */

typedef struct {
    int fd;
    uint64_t identity;
} Root;

struct Sources {
    pthread_mutex_t lock;
    VEC(Root) roots;
    Map root_by_pid; /* an index, for the few whose root is not the first; ROOT_LIMIT for none */
};

Sources *sources_new(void)
{
    Sources *sources = alloc_zeroed(1, sizeof *sources);
    pthread_mutex_init(&sources->lock, NULL);
    return sources;
}

void sources_free(Sources *sources)
{
    for (size_t at = 0; at < sources->roots.count; at++)
        if (sources->roots.items[at].fd >= 0)
            close(sources->roots.items[at].fd);
    vec_done(&sources->roots);
    map_done(&sources->root_by_pid);
    pthread_mutex_destroy(&sources->lock);
    free(sources);
}

/* One folder has other things mounted beneath it in another namespace. */
static uint64_t root_identity(const Process *process)
{
    struct stat root = {0};
    struct stat mounts = {0};
    fstatat(process->proc_fd, "root", &root, 0);
    fstatat(process->proc_fd, "ns/mnt", &mounts, 0);
    return hash_word(hash_word(root.st_dev, root.st_ino), mounts.st_ino);
}

void sources_note_process(Sources *sources, const Process *process)
{
    uint64_t identity = root_identity(process);
    pthread_mutex_lock(&sources->lock);
    size_t index = 0;
    while (index < sources->roots.count && sources->roots.items[index].identity != identity)
        index++;
    if (index == sources->roots.count && index < ROOT_LIMIT)
        vec_push(&sources->roots, (Root){root_open(process), identity});
    if (index)
        *map_slot(&sources->root_by_pid, (uint64_t)process->pid) = index;
    else
        map_remove(&sources->root_by_pid, (uint64_t)process->pid);
    pthread_mutex_unlock(&sources->lock);
}

/* The caller closes it. */
static int open_root(Sources *sources, pid_t pid)
{
    pthread_mutex_lock(&sources->lock);
    const uint64_t *found = map_find(&sources->root_by_pid, (uint64_t)pid);
    size_t index = found ? *found : 0;
    int fd = -1;
    if (!sources->roots.count)
        fd = open("/", O_PATH | O_CLOEXEC);
    else if (index < sources->roots.count)
        fd = fcntl(sources->roots.items[index].fd, F_DUPFD_CLOEXEC, 0);
    pthread_mutex_unlock(&sources->lock);
    return fd;
}

static char *full_path(const ProcessInfo *process, const char *file)
{
    if (file[0] == '/')
        return alloc_string(file);
    if (process->directory[0])
        return alloc_format("%s/%s", process->directory, file);
    char *here = getcwd(NULL, 0); /* Tachyon's recordings name no directory */
    char *path = alloc_format("%s/%s", here ? here : "", file);
    free(here);
    return path;
}

static int open_source(Sources *sources, const ProcessInfo *process, const char *file,
                       struct stat *status, Error *why_not)
{
    int root_fd = open_root(sources, process->pid);
    if (root_fd < 0) {
        error_set(why_not, "the files of process %d are out of reach", process->pid);
        return -1;
    }
    char *path = full_path(process, file);
    int fd = root_open_file(root_fd, path, status);
    if (fd < 0 && file[0] == '<')
        error_set(why_not, "%.500s is not a file", file);
    else if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
        error_set(why_not, "%.500s is missing", path);
    else if (fd < 0 && errno == EINVAL)
        error_set(why_not, "%.500s is not a regular file", path);
    else if (fd < 0)
        error_from_errno(why_not, "cannot read %s", path);
    free(path);
    close(root_fd);
    return fd;
}

static bool read_whole(int fd, size_t size_bytes, Buffer *text)
{
    vec_reserve(text, size_bytes);
    ssize_t got = 1;
    while (got > 0 && text->count < size_bytes) {
        got = read(fd, text->items + text->count, size_bytes - text->count);
        text->count += got > 0 ? (size_t)got : 0;
    }
    return got >= 0;
}

bool sources_read(Sources *sources, const ProcessInfo *process, const char *file, Buffer *text,
                  bool *changed, Error *why_not)
{
    text->count = 0;
    *changed = false;
    struct stat status;
    int fd = open_source(sources, process, file, &status, why_not);
    if (fd < 0)
        return false;
    bool was_read = false;
    if (status.st_size > SOURCE_LIMIT_BYTES)
        error_set(why_not, "%.500s is too large to show (over %d MB)", file,
                  SOURCE_LIMIT_BYTES >> 20);
    else if (read_whole(fd, (size_t)status.st_size, text))
        was_read = true;
    else
        error_from_errno(why_not, "cannot read %s", file);
    close(fd);
    double modified_ns = (double)status.st_mtim.tv_sec * NS_PER_S + (double)status.st_mtim.tv_nsec;
    *changed = process->started_wall_ns &&
               modified_ns > (double)process->started_wall_ns + START_PRECISION_NS;
    return was_read;
}

bool sources_read_for_export(void *sources, const ProcessInfo *process, const char *file,
                             Buffer *text, Error *why_not)
{
    bool changed;
    return sources_read(sources, process, file, text, &changed, why_not);
}
