#include "session/sources.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "session/source_coding.h"
#include "target/root.h"

#define START_PRECISION_NS (20 * NS_PER_MS) /* the kernel rounds a process's start down */

typedef struct MAP_KEY {
    uint64_t device, inode, mount_namespace;
} RootKey;

struct Sources {
    pthread_mutex_t lock;
    FileCatalog *catalog;
    MAP(RootKey, int) roots; /* their descriptors */
    /* An index, for the few whose root is not the first; ROOT_LIMIT for none. */
    MAP(pid_t, size_t) root_by_pid;
};

Sources *sources_new(void)
{
    Sources *sources = alloc_zeroed(1, sizeof *sources);
    pthread_mutex_init(&sources->lock, NULL);
    sources->catalog = file_catalog_new();
    return sources;
}

FileCatalog *sources_catalog(Sources *sources)
{
    return sources->catalog;
}

void sources_free(Sources *sources)
{
    for (size_t at = 0; at < sources->roots.count; at++)
        if (sources->roots.items[at].value >= 0)
            close(sources->roots.items[at].value);
    file_catalog_free(sources->catalog);
    map_done(&sources->roots);
    map_done(&sources->root_by_pid);
    pthread_mutex_destroy(&sources->lock);
    free(sources);
}

/* One folder has other things mounted beneath it in another namespace. */
static RootKey root_key(const Process *process)
{
    struct stat root = {0};
    struct stat mounts = {0};
    fstatat(process->proc_fd, "root", &root, 0);
    fstatat(process->proc_fd, "ns/mnt", &mounts, 0);
    return (RootKey){root.st_dev, root.st_ino, mounts.st_ino};
}

void sources_note_process(Sources *sources, const Process *process)
{
    RootKey key = root_key(process);
    pthread_mutex_lock(&sources->lock);
    if (sources->roots.count < ROOT_LIMIT && map_add(&sources->roots, key))
        *map_slot(&sources->roots, key) = root_open(process);
    size_t index = map_find(&sources->roots, key) ? map_number(&sources->roots, key) : ROOT_LIMIT;
    if (index)
        *map_slot(&sources->root_by_pid, process->pid) = index;
    else
        map_remove(&sources->root_by_pid, process->pid);
    pthread_mutex_unlock(&sources->lock);
}

/* The caller closes it. */
static int open_root(Sources *sources, pid_t pid)
{
    pthread_mutex_lock(&sources->lock);
    const size_t *found = map_find(&sources->root_by_pid, pid);
    size_t index = found ? *found : 0;
    int fd = -1;
    if (!sources->roots.count)
        fd = open("/", O_PATH | O_CLOEXEC);
    else if (index < sources->roots.count)
        fd = fcntl(sources->roots.items[index].value, F_DUPFD_CLOEXEC, 0);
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

/* Fills in the version's time and fingerprint. */
static bool read_source(Sources *sources, const ProcessInfo *process, const char *file,
                        Buffer *text, FileVersion *version, Error *why_not)
{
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
    int64_t seconds = MIN(MAX(status.st_mtim.tv_sec, 0), INT64_MAX / NS_PER_S - 1);
    version->modified_wall_ns = seconds * NS_PER_S + status.st_mtim.tv_nsec;
    version->size_bytes = (uint32_t)text->count;
    version->crc32 = (uint32_t)crc32_z(0, (const Bytef *)text->items, text->count);
    return was_read;
}

static bool is_later(const FileVersion *version, const ProcessInfo *process)
{
    return process->started_wall_ns && version->modified_wall_ns > START_PRECISION_NS &&
           version->modified_wall_ns - START_PRECISION_NS > process->started_wall_ns;
}

void sources_fingerprint(Sources *sources, const ProcessInfo *process, const char *file,
                         bool keep_text)
{
    Buffer text = {0};
    char *path = full_path(process, file);
    FileVersion version = {.path = path};
    if (read_source(sources, process, file, &text, &version, NULL)) {
        pthread_mutex_lock(&sources->lock);
        version.only_pid = map_find(&sources->root_by_pid, process->pid) ? process->pid : 0;
        pthread_mutex_unlock(&sources->lock);
        version.since_wall_ns =
            is_later(&version, process) ? version.modified_wall_ns : process->started_wall_ns;
        version.text = keep_text ? buffer_text(&text) : NULL;
        file_catalog_add(sources->catalog, &version);
    }
    free(path);
    vec_done(&text);
}

bool sources_read(void *sources, const ProcessInfo *process, const char *file, Buffer *text,
                  bool *may_differ, Error *why_not)
{
    text->count = 0;
    *may_differ = false;
    char *path = full_path(process, file);
    FileVersion sampled;
    bool is_known = file_catalog_find(sources_catalog(sources), process, path, &sampled);
    free(path);
    FileVersion now = {0};
    if (is_known && sampled.text)
        buffer_add(text, sampled.text, sampled.size_bytes);
    else if (!read_source(sources, process, file, text, &now, why_not))
        return false;
    else if (is_known && !file_version_is_like(&now, &sampled)) {
        text->count = 0;
        return error_set(why_not, "%.200s has changed since it was sampled", text_basename(file));
    }
    *may_differ = is_later(is_known ? &sampled : &now, process);
    source_coding_decode(text);
    return true;
}
