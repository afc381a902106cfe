/* Tells the kinds of recording apart, and gives their readers a file in which they can seek. */
#include "record/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "record/chunk.h"
#include "record/file.h"
#include "record/readers.h"

enum {
    START_BYTES = 64,
    TTOP_NAME_BYTES = 5, /* the part of the signature that a copy in text mode leaves alone */
    COPY_BYTES = 64 << 10,
};

typedef enum { KIND_NONE, KIND_TTOP, KIND_TACHYON } Kind;

static bool starts_with(const char *bytes, int size_bytes, const char *prefix, size_t length)
{
    return (size_t)size_bytes >= length && memcmp(bytes, prefix, length) == 0;
}

static Kind kind_of(const char *start, int size_bytes, const char *name, Error *error)
{
    static const char ZEROS[START_BYTES];
    size_t tachyon_bytes = strlen(TACHYON_SIGNATURE);
    if (size_bytes < 0)
        error_set(error, "cannot read %.500s: %s", name,
                  errno ? strerror(errno) : "its gzip data is damaged");
    else if (size_bytes == 0)
        error_set(error, "%.500s is empty, not a recording: make one with --binary", name);
    else if (starts_with(start, size_bytes, TTOP_SIGNATURE, TTOP_NAME_BYTES))
        return KIND_TTOP;
    else if (starts_with(start, size_bytes, TACHYON_SIGNATURE, tachyon_bytes) ||
             starts_with(start, size_bytes, TACHYON_SIGNATURE_BIG_ENDIAN, tachyon_bytes))
        return KIND_TACHYON;
    else if (starts_with(start, size_bytes, ZEROS, sizeof ZEROS))
        error_set(error,
                  "%.500s is not a recording: it starts with zeros, as a .bin does that Tachyon "
                  "did not finish",
                  name);
    else
        error_set(error,
                  "%.500s is not a recording: only what --binary writes can be read, be it "
                  "tachyon-top's .ttop or Tachyon's .bin",
                  name);
    return KIND_NONE;
}

/* A stream that ends badly gives what came before: the reader then finds the file cut. */
static bool copy_stream(gzFile stream, const char *start, int start_bytes, Input *input,
                        Error *error)
{
    input->fd = file_temporary(error);
    if (input->fd < 0)
        return false;
    char *block = alloc_zeroed(COPY_BYTES, 1);
    memcpy(block, start, (size_t)start_bytes);
    bool written = true;
    for (int count = start_bytes; written && count > 0; count = gzread(stream, block, COPY_BYTES)) {
        written = file_write(input->fd, input->size_bytes, block, (size_t)count) ||
                  file_temporary_failed(error);
        input->size_bytes += (size_t)count;
    }
    free(block);
    return written;
}

static bool make_seekable(int fd, gzFile stream, const char *start, int start_bytes, Input *input,
                          Error *error)
{
    struct stat status;
    if (!gzdirect(stream) || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return copy_stream(stream, start, start_bytes, input, error);
    input->size_bytes = (uint64_t)status.st_size;
    input->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return input->fd >= 0 || error_from_errno(error, "cannot read %s", input->name);
}

/* Takes `fd`. */
static bool input_from_fd(Input *input, int fd, const char *name, Error *error)
{
    *input = (Input){.fd = -1, .name = name};
    lseek(fd, 0, SEEK_SET);
    gzFile stream = gzdopen(fd, "r");
    if (!stream) {
        error_from_errno(error, "cannot read %s", name);
        close(fd);
        return false;
    }
    char start[START_BYTES];
    errno = 0;
    int start_bytes = gzread(stream, start, sizeof start);
    Kind kind = kind_of(start, start_bytes, name, error);
    input->is_ttop = kind == KIND_TTOP;
    bool is_open = kind != KIND_NONE && make_seekable(fd, stream, start, start_bytes, input, error);
    if (!is_open && input->fd >= 0)
        close(input->fd);
    gzclose(stream);
    return is_open;
}

bool input_open(Input *input, const char *path, Error *error)
{
    bool is_stdin = strcmp(path, "-") == 0;
    const char *name = is_stdin ? "standard input" : path;
    int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                      : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0 && !isatty(fd))
        return input_from_fd(input, fd, name, error);
    if (fd < 0) {
        error_from_errno(error, "cannot read %s", name);
    } else {
        close(fd);
        error_set(error, "%.500s is a terminal, not a recording: name a file, or use a pipe", name);
    }
    return false;
}

Source *input_read(const Input *input, OpcodeNamer *namer, Error *error)
{
    Input own = *input;
    own.fd = fcntl(input->fd, F_DUPFD_CLOEXEC, 0);
    if (own.fd < 0) {
        error_from_errno(error, "cannot read %s", input->name);
        return NULL;
    }
    Source *source = own.is_ttop ? ttop_open(&own, error) : tachyon_open(&own, namer, error);
    if (!source)
        close(own.fd);
    return source;
}

static Source *read_and_close(const Input *input, OpcodeNamer *namer, Error *error)
{
    Source *source = input_read(input, namer, error);
    close(input->fd);
    return source;
}

Source *recording_open_fd(int fd, const char *name, OpcodeNamer *namer, Error *error)
{
    Input input;
    return input_from_fd(&input, fd, name, error) ? read_and_close(&input, namer, error) : NULL;
}

Source *recording_open(const char *path, OpcodeNamer *namer, Error *error)
{
    Input input;
    return input_open(&input, path, error) ? read_and_close(&input, namer, error) : NULL;
}
