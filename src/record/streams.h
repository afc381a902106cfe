/* Many streams of bytes, written in any interleaving and then read back each by itself. What
 * exceeds a few megabytes goes to a temporary file, so memory follows the number of streams. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"

enum { STREAM_BLOCK_BYTES = 8 << 10, STREAM_MEMORY_BYTES = 4 << 20 };

/* Zeroed, it is empty. */
typedef struct {
    Buffer memory; /* the first blocks */
    uint64_t file_bytes;
    int fd; /* for the later ones; valid once `has_file` */
    bool has_file;
} StreamStore;

typedef struct {
    uint64_t offset; /* in the memory and the file, taken as one */
    size_t size_bytes;
} StreamBlock;

/* Zeroed, it is empty. Add to `tail`, and call stream_settle() between records. */
typedef struct {
    VEC(StreamBlock) blocks;
    Buffer tail;
    size_t next_block;
    Buffer loaded;
} Stream;

bool stream_move_tail(StreamStore *store, Stream *stream, Error *error);

static inline bool stream_settle(StreamStore *store, Stream *stream, Error *error)
{
    return stream->tail.count < STREAM_BLOCK_BYTES || stream_move_tail(store, stream, error);
}

/* The stream's next whole records, which hold until the next call. Empty at its end, and failed if
 * the file cannot be read. */
Cursor stream_next(const StreamStore *store, Stream *stream);

void stream_rewind(Stream *stream);
void stream_done(Stream *stream);
void stream_store_done(StreamStore *store);
