/* The container of a .ttop: a signature, then checksummed chunks. FORMAT has the layout. */
#pragma once

#include <zstd.h>

#include "base/buffer.h"
#include "base/cursor.h"

#define TTOP_SIGNATURE "\x89TTOP\r\n\x1a"
#define CHUNK_MARKER "\xF5\x43HK"

enum {
    TTOP_VERSION = 2,
    TTOP_SIGNATURE_BYTES = 8,
    TTOP_HEADER_BYTES = 12,
    CHUNK_HEADER_BYTES = 22,
    CHUNK_LIMIT_BYTES = 128 << 20, /* both as stored and once decompressed */
};

/* A reader passes over a kind that it does not know. */
typedef enum { CHUNK_START, CHUNK_SEGMENT, CHUNK_END, CHUNK_FILES } ChunkKind;

void chunk_add_file_header(Buffer *out);

/* Adds a chunk whose body is the parts, each preceded by its size. `zstd` is NULL to store it as it
 * is. False, with nothing added, when it is over the limit. */
bool chunk_add(Buffer *out, ChunkKind kind, const Buffer *parts, size_t part_count,
               ZSTD_CCtx *zstd);

/* Set `fd`, `size_bytes` and `offset`, and zero the rest. */
typedef struct {
    int fd; /* borrowed */
    uint64_t size_bytes;
    uint64_t offset;        /* of the next chunk */
    uint64_t skipped_bytes; /* passed over as damaged */
    Buffer stored, plain;
    uint64_t stored_offset; /* where in the file `stored` is from */
    ZSTD_DCtx *zstd;
} ChunkReader;

typedef struct {
    uint8_t kind;
    Cursor body;         /* holds until the next chunk_read() */
    uint64_t file_bytes; /* what it takes in the file */
} Chunk;

/* The next chunk that is whole, found by its marker after any damage. False at the file's end. */
bool chunk_read(ChunkReader *reader, Chunk *chunk);
void chunk_reader_done(ChunkReader *reader);

/* The body's next part. It is empty when the body has no more. */
Cursor chunk_next_part(Chunk *chunk);
