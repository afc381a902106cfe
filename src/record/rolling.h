/* The folder of a rolling recording: a series of whole .ttop files, of which the oldest are deleted
 * to stay within a limit. It touches only regular files that have its form of name and begin as a
 * recording does, and adopts those of earlier runs. One thread at a time may use it. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"

/* 0 for no limit of that kind. */
typedef struct {
    size_t size_bytes; /* of all the files, each counted in whole blocks */
    int64_t length_ns; /* the age of the oldest sample */
} KeepLimit;

#define KEEP_SMALLEST_BYTES ((size_t)64 << 10)
#define KEEP_SHORTEST_NS (5 * NS_PER_S)

static inline bool keep_is_set(KeepLimit limit)
{
    return limit.size_bytes || limit.length_ns;
}

typedef struct RollingFolder RollingFolder;

/* Makes the folder if it is missing, and locks it against a second recorder. */
RollingFolder *rolling_open(const char *path, KeepLimit limit, Error *error);
void rolling_close(RollingFolder *folder); /* accepts NULL */
const char *rolling_path(const RollingFolder *folder);

/* Adds to the current file, which it makes if there is none, after deleting what must go. On
 * failure, with errno set, it adds nothing and ends the file. `now_ns` is on the wall clock. */
bool rolling_append(RollingFolder *folder, const Buffer *bytes, int64_t now_ns);

/* Whether the current file has had its share of the limit. */
bool rolling_file_is_due(const RollingFolder *folder, int64_t now_ns);
void rolling_end_file(RollingFolder *folder);

/* Deletes the ended files that would pass the limit on age within a second. */
void rolling_expire(RollingFolder *folder, int64_t now_ns);
