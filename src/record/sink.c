#include "record/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { BUFFER_BYTES = 64 << 10 };

bool sink_name_is_gzip(const char *name)
{
    const char *extension = strrchr(name, '.');
    return extension && strcmp(extension, ".gz") == 0;
}

static void fail(Sink *sink)
{
    if (!sink->cause)
        sink->cause = errno ? errno : EIO;
}

Sink sink_open(int fd, bool gzip)
{
    Sink sink = {0};
    int own_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    /* Profiles are so repetitive that higher levels take twice the time for little. */
    sink.file = gzdopen(own_fd, gzip ? "w3" : "wT");
    if (sink.file) {
        gzbuffer(sink.file, BUFFER_BYTES);
    } else {
        fail(&sink);
        if (own_fd >= 0)
            close(own_fd);
    }
    return sink;
}

void sink_write(Sink *sink, const void *bytes, size_t size_bytes)
{
    if (!sink->cause && gzfwrite(bytes, 1, size_bytes, sink->file) != size_bytes)
        fail(sink);
}

void sink_flush(Sink *sink)
{
    if (!sink->cause && gzflush(sink->file, Z_SYNC_FLUSH) != Z_OK)
        fail(sink);
}

void sink_close(Sink *sink)
{
    if (sink->file && gzclose(sink->file) != Z_OK)
        fail(sink);
    sink->file = NULL;
}
