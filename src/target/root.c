#include "target/root.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int root_open(const Process *process)
{
    return openat(process->proc_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int root_open_file(int root_fd, const char *path, struct stat *file)
{
    /* O_PATH, because merely opening a device or a FIFO can block or have effects. */
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int place = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof how);
    if (place < 0)
        return -1;
    int fd = -1;
    int cause = EINVAL;
    if (fstat(place, file) == 0 && S_ISREG(file->st_mode)) {
        char link[64];
        snprintf(link, sizeof link, "/proc/self/fd/%d", place);
        fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        cause = errno;
    }
    close(place);
    errno = cause;
    return fd;
}

DIR *root_open_folder(int root_fd, const char *path)
{
    struct open_how how = {.flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof how);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (fd >= 0 && !folder)
        close(fd);
    return folder;
}

const char *root_own_path(const Process *process, const char *shown_path)
{
    char root[PATH_MAX];
    ssize_t length = readlinkat(process->proc_fd, "root", root, sizeof root);
    if (length <= 1 || strncmp(shown_path, root, (size_t)length) != 0)
        return shown_path;
    if (shown_path[length] == '\0')
        return "/";
    return shown_path[length] == '/' ? shown_path + length : shown_path;
}
