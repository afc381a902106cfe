/* Bytes on their way to a descriptor, gzipped or not. After the first failure it keeps the cause
 * and discards the rest, so a writer need check only once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <zlib.h>

typedef struct {
    gzFile file;
    int cause; /* the errno of the first failure, or 0 */
} Sink;

bool sink_name_is_gzip(const char *name);

/* Writes through a duplicate of `fd`. A failure to make one is in `cause`, like any other. */
Sink sink_open(int fd, bool gzip);
void sink_write(Sink *sink, const void *bytes, size_t size_bytes);
void sink_flush(Sink *sink); /* a reader can then decode all that was written */
void sink_close(Sink *sink);
