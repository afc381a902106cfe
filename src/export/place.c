#include "export/place.h"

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

char *place_follow_links(const char *path)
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

static bool replaces(const Place *place, struct stat *existing)
{
    return !place->number_at && stat(place->path, existing) == 0;
}

/* The caller frees it. */
static char *hidden_name(const Place *place, bool inside)
{
    char name[64];
    snprintf(name, sizeof name, ".tachyon-top-%d-%" PRIx64, getpid(), (uint64_t)clock_now_ns());
    return inside ? alloc_format("%s/%s", place->path, name) : beside(place->path, name);
}

static int begin_unnamed(const Place *place)
{
    if (place->is_folder || access(OWN_FILES, F_OK) != 0)
        return -1;
    char *folder = beside(place->path, ".");
    int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    free(folder);
    return fd;
}

static int begin_named(Place *place, bool inside)
{
    char *draft = hidden_name(place, inside);
    int fd = create(draft, place->is_folder);
    if (fd < 0)
        free(draft);
    else
        place->draft = draft;
    return fd;
}

int place_begin(Place *place)
{
    struct stat existing;
    bool exists = replaces(place, &existing);
    int fd = begin_unnamed(place);
    /* A folder that exists may be a mount point, or have a parent that we cannot write. */
    if (fd < 0)
        fd = begin_named(place, exists && place->is_folder);
    if (fd >= 0 && exists && !place->is_folder)
        fchmod(fd, existing.st_mode & 0777); /* a private file stays private */
    return fd;
}

/* A link cannot replace a file, so the draft goes by way of a hidden name. */
static bool name_draft(Place *place, int fd)
{
    char open_file[sizeof OWN_FILES + 16];
    snprintf(open_file, sizeof open_file, "%s/%d", OWN_FILES, fd);
    char *draft = hidden_name(place, false);
    if (linkat(AT_FDCWD, open_file, AT_FDCWD, draft, AT_SYMLINK_FOLLOW) == 0)
        place->draft = draft;
    else
        free(draft);
    return place->draft;
}

/* Moves the draft's files into the folder `to`, or removes them when that is NULL. */
static bool empty_draft(const Place *place, const char *to)
{
    DIR *draft = opendir(place->draft);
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
    return cause == 0 && rmdir(place->draft) == 0;
}

/* Creating the name first is what makes this safe against another writer, on any file system. */
static bool rename_to_free_name(Place *place)
{
    char *path = alloc_string(place->path);
    int fd;
    for (unsigned number = 2; (fd = create(path, place->is_folder)) < 0 && errno == EEXIST;
         number++) {
        free(path);
        path = alloc_format("%.*s_%u%s", place->number_at, place->path, number,
                            place->path + place->number_at);
    }
    free(place->path);
    place->path = path;
    if (fd < 0)
        return false;
    close(fd);
    if (rename(place->draft, path) == 0)
        return true;
    int cause = errno;
    remove(path);
    errno = cause;
    return false;
}

bool place_commit(Place *place, int fd)
{
    if (!place->draft && !name_draft(place, fd))
        return false;
    struct stat existing;
    bool placed = place->number_at ? rename_to_free_name(place)
                  : place->is_folder && replaces(place, &existing)
                      ? empty_draft(place, place->path)
                      : rename(place->draft, place->path) == 0;
    if (placed) {
        free(place->draft);
        place->draft = NULL;
    }
    return placed;
}

void place_abandon(Place *place)
{
    if (!place->draft)
        return;
    if (place->is_folder)
        empty_draft(place, NULL);
    else
        unlink(place->draft);
    free(place->draft);
    place->draft = NULL;
}
