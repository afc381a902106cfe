/* Many streams of bytes, written in any interleaving and then read back each by itself. What
 * exceeds a few megabytes goes to a temporary file, so memory follows the number of streams. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"

enum { SPOOL_BLOCK_BYTES = 8 << 10, SPOOL_MEMORY_BYTES = 4 << 20 };

/* Zeroed, it is empty. */
typedef struct {
    Buffer memory; /* the first blocks */
    uint64_t file_bytes;
    int fd; /* for the later ones; valid once `has_file` */
    bool has_file;
} Spool;

typedef struct {
    uint64_t offset; /* in the memory and the file, taken as one */
    size_t size_bytes;
} SpoolBlock;

/* Zeroed, it is empty. Add to `tail`, and call spool_settle() between records. */
typedef struct {
    VEC(SpoolBlock) blocks;
    Buffer tail;
    size_t next_block;
    Buffer loaded;
} Stream;

bool spool_move_tail(Spool *spool, Stream *stream, Error *error);

static inline bool spool_settle(Spool *spool, Stream *stream, Error *error)
{
    return stream->tail.count < SPOOL_BLOCK_BYTES || spool_move_tail(spool, stream, error);
}

/* The stream's next whole records, which hold until the next call. Empty at its end, and failed if
 * the file cannot be read. */
Cursor spool_next(const Spool *spool, Stream *stream);

void stream_rewind(Stream *stream);
void stream_done(Stream *stream);
void spool_done(Spool *spool);
