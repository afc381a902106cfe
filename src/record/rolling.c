#include "record/rolling.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/chunk.h"
#include "record/file.h"

#define NAME_START "rolling-"
#define NAME_TIME "-%Y%m%dT%H%M%SZ.ttop"

enum {
    FILES_IN_LIMIT = 32, /* so little of it goes at a time */
    BLOCK_BYTES = 4096,
    NAME_ATTEMPTS = 16,
};

typedef struct {
    uint64_t number; /* orders the files, whatever the clock has done */
    time_t start_s;  /* no later than its first sample */
    size_t size_bytes;
} RollingFile;

typedef struct {
    char text[80];
} FileName;

struct RollingFolder {
    char *path;
    KeepLimit limit;
    int folder_fd;          /* holds the lock */
    int fd;                 /* of the last of `files`; -1 once that has ended */
    VEC(RollingFile) files; /* oldest first */
    uint64_t last_number;
    size_t opening_bytes; /* of the current file: its first write, which has the sources */
    size_t used_bytes, most_used_bytes;
};

static FileName name_of(const RollingFile *file)
{
    FileName name;
    struct tm parts;
    size_t length = (size_t)sprintf(name.text, NAME_START "%06" PRIu64, file->number);
    strftime(name.text + length, sizeof name.text - length, NAME_TIME,
             gmtime_r(&file->start_s, &parts));
    return name;
}

static bool parse_name(const char *name, RollingFile *file)
{
    if (strncmp(name, NAME_START, strlen(NAME_START)) != 0)
        return false;
    char *rest;
    struct tm parts = {0};
    file->number = strtoull(name + strlen(NAME_START), &rest, 10);
    if (file->number > INT64_MAX || !strptime(rest, NAME_TIME, &parts))
        return false;
    file->start_s = timegm(&parts);
    return strcmp(name, name_of(file).text) == 0;
}

/* A kill may have left it with no bytes at all. */
static bool is_recording(int folder_fd, const char *name, size_t *size_bytes)
{
    struct stat status;
    if (fstatat(folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
        return false;
    *size_bytes = (size_t)status.st_size;
    char start[TTOP_SIGNATURE_BYTES];
    size_t length = MIN(*size_bytes, sizeof start);
    int fd = openat(folder_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool begins_so = file_read(fd, 0, start, length) && memcmp(start, TTOP_SIGNATURE, length) == 0;
    close(fd);
    return begins_so;
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(((const RollingFile *)left)->number, ((const RollingFile *)right)->number);
}

/* The user may have moved files away, so each new file begins with this. */
static bool list_files(RollingFolder *folder)
{
    struct dirent **entries;
    int count = scandirat(folder->folder_fd, ".", &entries, NULL, NULL);
    if (count < 0)
        return false;
    folder->files.count = folder->used_bytes = 0;
    for (int at = 0; at < count; at++) {
        RollingFile file;
        if (parse_name(entries[at]->d_name, &file) &&
            is_recording(folder->folder_fd, entries[at]->d_name, &file.size_bytes)) {
            vec_push(&folder->files, file);
            folder->used_bytes += round_up(file.size_bytes, BLOCK_BYTES);
            folder->last_number = MAX(folder->last_number, file.number);
        }
        free(entries[at]);
    }
    free(entries);
    vec_sort(&folder->files, compare_numbers);
    return true;
}

static bool take_folder(RollingFolder *folder, Error *error)
{
    const char *path = folder->path;
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
        return error_from_errno(error, "cannot make the folder %s", path);
    folder->folder_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->folder_fd < 0 && errno == ENOTDIR)
        return error_set(error, "%.500s is a file: --keep needs a folder", path);
    if (folder->folder_fd < 0 || faccessat(folder->folder_fd, ".", W_OK | X_OK, AT_EACCESS) != 0)
        return error_from_errno(error, "cannot write in %s", path);
    if (flock(folder->folder_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return error_set(error,
                         "another tachyon-top is recording into %.500s: stop it, or name another "
                         "folder",
                         path);
    return list_files(folder) || error_from_errno(error, "cannot read %s", path);
}

RollingFolder *rolling_open(const char *path, KeepLimit limit, Error *error)
{
    RollingFolder *folder = alloc_zeroed(1, sizeof *folder);
    *folder =
        (RollingFolder){.path = alloc_string(path), .limit = limit, .folder_fd = -1, .fd = -1};
    if (take_folder(folder, error))
        return folder;
    rolling_close(folder);
    return NULL;
}

void rolling_close(RollingFolder *folder)
{
    if (!folder)
        return;
    rolling_end_file(folder);
    if (folder->folder_fd >= 0)
        close(folder->folder_fd);
    vec_done(&folder->files);
    free(folder->path);
    free(folder);
}

const char *rolling_path(const RollingFolder *folder)
{
    return folder->path;
}

static size_t ended_count(const RollingFolder *folder)
{
    return folder->files.count - (folder->fd >= 0);
}

static bool delete_file(RollingFolder *folder, size_t index)
{
    RollingFile *file = &folder->files.items[index];
    if (unlinkat(folder->folder_fd, name_of(file).text, 0) != 0 && errno != ENOENT)
        return false;
    folder->used_bytes -= round_up(file->size_bytes, BLOCK_BYTES);
    memmove(file, file + 1, (--folder->files.count - index) * sizeof *file);
    return true;
}

void rolling_expire(RollingFolder *folder, int64_t now_ns)
{
    time_t oldest_s = (now_ns - folder->limit.length_ns) / NS_PER_S + 2;
    for (size_t at = ended_count(folder); folder->limit.length_ns && at--;)
        if (folder->files.items[at].start_s < oldest_s)
            delete_file(folder, at);
}

bool rolling_file_is_due(const RollingFolder *folder, int64_t now_ns)
{
    if (folder->fd < 0)
        return false;
    const RollingFile *file = vec_last(&folder->files);
    KeepLimit limit = folder->limit;
    size_t share_bytes = MAX(limit.size_bytes / FILES_IN_LIMIT, 2 * BLOCK_BYTES);
    share_bytes = MIN(MAX(share_bytes, 4 * folder->opening_bytes), limit.size_bytes / 2);
    int64_t share_s = MAX(limit.length_ns / FILES_IN_LIMIT / NS_PER_S, 1);
    return (limit.size_bytes && file->size_bytes >= share_bytes) ||
           (limit.length_ns && now_ns / NS_PER_S - file->start_s > share_s);
}

void rolling_end_file(RollingFolder *folder)
{
    if (folder->fd < 0)
        return;
    close(folder->fd);
    folder->fd = -1;
    if (vec_last(&folder->files)->size_bytes == 0)
        delete_file(folder, folder->files.count - 1);
}

static bool begin_file(RollingFolder *folder, int64_t now_ns)
{
    if (!list_files(folder))
        return false;
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        /* A segment is written when its second is over. */
        RollingFile file = {.number = ++folder->last_number, .start_s = now_ns / NS_PER_S - 1};
        folder->fd = openat(folder->folder_fd, name_of(&file).text,
                            O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (folder->fd >= 0)
            vec_push(&folder->files, file);
        if (folder->fd >= 0 || errno != EEXIST)
            break;
    }
    return folder->fd >= 0;
}

static bool try_to_append(RollingFolder *folder, const Buffer *bytes, int64_t now_ns)
{
    if (folder->fd < 0 && !begin_file(folder, now_ns))
        return false;
    size_t old_bytes = vec_last(&folder->files)->size_bytes;
    size_t new_bytes = round_up(old_bytes + bytes->count, BLOCK_BYTES);
    size_t added_bytes = new_bytes - round_up(old_bytes, BLOCK_BYTES);
    size_t limit_bytes = folder->limit.size_bytes ? folder->limit.size_bytes : SIZE_MAX;
    errno = EFBIG;
    if (new_bytes > (old_bytes ? limit_bytes : limit_bytes / 2))
        return false;
    while (folder->used_bytes + added_bytes > limit_bytes)
        if (!delete_file(folder, 0))
            return false;
    if (!file_write(folder->fd, old_bytes, bytes->items, bytes->count)) {
        int cause = errno;
        errno = ftruncate(folder->fd, (off_t)old_bytes) == 0 ? cause : errno;
        return false;
    }
    folder->opening_bytes = old_bytes ? folder->opening_bytes : bytes->count;
    vec_last(&folder->files)->size_bytes += bytes->count;
    folder->used_bytes += added_bytes;
    folder->most_used_bytes = MAX(folder->most_used_bytes, folder->used_bytes);
    return true;
}

/* On a full disk the old gives way to the new. But whatever fills the disk may take all that we
 * free, so half stays. */
static bool give_way(RollingFolder *folder)
{
    folder->most_used_bytes = MAX(folder->most_used_bytes, folder->used_bytes);
    return (errno == ENOSPC || errno == EDQUOT) && ended_count(folder) &&
           2 * (folder->used_bytes - round_up(folder->files.items[0].size_bytes, BLOCK_BYTES)) >=
               folder->most_used_bytes &&
           delete_file(folder, 0);
}

bool rolling_append(RollingFolder *folder, const Buffer *bytes, int64_t now_ns)
{
    do
        if (try_to_append(folder, bytes, now_ns))
            return true;
    while (give_way(folder));
    int cause = errno;
    rolling_end_file(folder);
    errno = cause;
    return false;
}
