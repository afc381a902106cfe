#include "export/destination.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

enum { LINK_LIMIT = 40 }; /* the kernel's */

static const char OWN_FILES[] = "/proc/self/fd";

static char *beside(const char *path, const char *name)
{
    return alloc_format("%.*s%s", (int)(text_basename(path) - path), path, name);
}

static bool is_in_proc(const char *path)
{
    char *folder = beside(path, ".");
    struct statfs system;
    bool in_proc = statfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
    free(folder);
    return in_proc;
}

char *destination_follow_links(const char *path)
{
    char *current = alloc_string(path);
    for (int links = 0; current && links < LINK_LIMIT; links++) {
        char target[PATH_MAX] = "";
        if (readlink(current, target, sizeof target - 1) < 0)
            break;
        char *next = is_in_proc(current) ? NULL
                     : *target == '/'    ? alloc_string(target)
                                         : beside(current, target);
        free(current);
        current = next;
    }
    return current;
}

/* Fails with EEXIST rather than take over a name. */
static int create(const char *path, bool is_folder)
{
    if (!is_folder)
        return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (mkdir(path, 0777) != 0)
        return -1;
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool replaces(const Destination *destination, struct stat *existing)
{
    return !destination->number_at && stat(destination->path, existing) == 0;
}

/* The caller frees it. */
static char *hidden_name(const Destination *destination, bool inside)
{
    char name[64];
    snprintf(name, sizeof name, ".tachyon-top-%d-%" PRIx64, getpid(), (uint64_t)clock_now_ns());
    return inside ? alloc_format("%s/%s", destination->path, name)
                  : beside(destination->path, name);
}

static int begin_unnamed(const Destination *destination)
{
    if (destination->is_folder || access(OWN_FILES, F_OK) != 0)
        return -1;
    char *folder = beside(destination->path, ".");
    int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    free(folder);
    return fd;
}

static int begin_named(Destination *destination, bool inside)
{
    char *draft = hidden_name(destination, inside);
    int fd = create(draft, destination->is_folder);
    if (fd < 0)
        free(draft);
    else
        destination->draft = draft;
    return fd;
}

int destination_begin(Destination *destination)
{
    struct stat existing;
    bool exists = replaces(destination, &existing);
    int fd = begin_unnamed(destination);
    /* A folder that exists may be a mount point, or have a parent that we cannot write. */
    if (fd < 0)
        fd = begin_named(destination, exists && destination->is_folder);
    if (fd >= 0 && exists && !destination->is_folder)
        fchmod(fd, existing.st_mode & 0777); /* a private file stays private */
    return fd;
}

/* A link cannot replace a file, so the draft goes by way of a hidden name. */
static bool name_draft(Destination *destination, int fd)
{
    char open_file[sizeof OWN_FILES + 16];
    snprintf(open_file, sizeof open_file, "%s/%d", OWN_FILES, fd);
    char *draft = hidden_name(destination, false);
    if (linkat(AT_FDCWD, open_file, AT_FDCWD, draft, AT_SYMLINK_FOLLOW) == 0)
        destination->draft = draft;
    else
        free(draft);
    return destination->draft;
}

/* Moves the draft's files into the folder `to`, or removes them when that is NULL. */
static bool empty_draft(const Destination *destination, const char *to)
{
    DIR *draft = opendir(destination->draft);
    if (!draft)
        return false;
    int cause = 0;
    for (const struct dirent *entry; (entry = readdir(draft));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        char *path = to ? alloc_format("%s/%s", to, entry->d_name) : NULL;
        if (path ? renameat(dirfd(draft), entry->d_name, AT_FDCWD, path)
                 : unlinkat(dirfd(draft), entry->d_name, 0))
            cause = errno;
        free(path);
    }
    closedir(draft);
    errno = cause;
    return cause == 0 && rmdir(destination->draft) == 0;
}

/* Creating the name first is what makes this safe against another writer, on any file system. */
static bool rename_to_free_name(Destination *destination)
{
    char *path = alloc_string(destination->path);
    int fd;
    for (unsigned number = 2; (fd = create(path, destination->is_folder)) < 0 && errno == EEXIST;
         number++) {
        free(path);
        path = alloc_format("%.*s_%u%s", destination->number_at, destination->path, number,
                            destination->path + destination->number_at);
    }
    free(destination->path);
    destination->path = path;
    if (fd < 0)
        return false;
    close(fd);
    if (rename(destination->draft, path) == 0)
        return true;
    int cause = errno;
    remove(path);
    errno = cause;
    return false;
}

bool destination_commit(Destination *destination, int fd)
{
    if (!destination->draft && !name_draft(destination, fd))
        return false;
    struct stat existing;
    bool placed = destination->number_at ? rename_to_free_name(destination)
                  : destination->is_folder && replaces(destination, &existing)
                      ? empty_draft(destination, destination->path)
                      : rename(destination->draft, destination->path) == 0;
    if (placed) {
        free(destination->draft);
        destination->draft = NULL;
    }
    return placed;
}

void destination_abandon(Destination *destination)
{
    if (!destination->draft)
        return;
    if (destination->is_folder)
        empty_draft(destination, NULL);
    else
        unlink(destination->draft);
    free(destination->draft);
    destination->draft = NULL;
}
