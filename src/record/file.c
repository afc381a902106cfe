#include "record/file.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/temporary.h"

bool file_read(int fd, uint64_t offset, void *bytes, size_t size_bytes)
{
    for (size_t done = 0; done < size_bytes;) {
        ssize_t count = pread(fd, (char *)bytes + done, size_bytes - done, (off_t)(offset + done));
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

bool file_write(int fd, uint64_t offset, const void *bytes, size_t size_bytes)
{
    for (size_t done = 0; done < size_bytes;) {
        ssize_t count =
            pwrite(fd, (const char *)bytes + done, size_bytes - done, (off_t)(offset + done));
        if (count < 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

bool file_temporary_failed(Error *error)
{
    return error_from_errno(error, "cannot write a temporary file in %s (TMPDIR names the folder)",
                            temporary_folder());
}

int file_temporary(Error *error)
{
    char *path;
    int fd = temporary_create(&path);
    if (fd < 0)
        file_temporary_failed(error);
    else
        unlink(path);
    free(path);
    return fd;
}
