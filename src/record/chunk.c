#include "record/chunk.h"

#include <endian.h>
#include <string.h>
#include <zlib.h>

#include "record/file.h"

enum {
    MARKER_BYTES = 4,
    SEARCH_BYTES = 4096,
    READ_AHEAD_BYTES = 32 << 10,
    LEVEL = 3,
    OWN_BLOCK_BYTES = 256,  /* from this size, a part pays for a code table of its own */
    ONE_BLOCK_BYTES = 8192, /* but not in a body up to this size, which then also reads faster */
};

typedef enum { STORED_PLAIN, STORED_ZSTD } Storage;

typedef struct {
    uint8_t kind, storage;
    uint32_t stored_bytes, plain_bytes, checksum;
} Header;

static uint32_t checksum_of(const void *bytes, size_t size_bytes)
{
    return (uint32_t)crc32_z(0, bytes, size_bytes);
}

static void add_u32(Buffer *out, uint32_t value)
{
    uint32_t little = htole32(value);
    buffer_add(out, &little, sizeof little);
}

void chunk_add_file_header(Buffer *out)
{
    buffer_add(out, TTOP_SIGNATURE, TTOP_SIGNATURE_BYTES);
    add_u32(out, TTOP_VERSION);
}

static bool add_compressed(Buffer *out, ZSTD_CCtx *zstd, Buffer *pending, ZSTD_EndDirective end)
{
    ZSTD_inBuffer input = {pending->items, pending->count, 0};
    size_t left;
    do {
        vec_reserve(out, out->count + ZSTD_compressBound(pending->count));
        ZSTD_outBuffer output = {out->items, out->capacity, out->count};
        left = ZSTD_compressStream2(zstd, &output, &input, end);
        out->count = output.pos;
    } while (left && !ZSTD_isError(left));
    pending->count = 0;
    return left == 0;
}

static void add_part(Buffer *out, const Buffer *part)
{
    buffer_add_varint(out, part->count);
    buffer_add(out, part->items, part->count);
}

static size_t body_bytes(const Buffer *parts, size_t part_count)
{
    size_t size_bytes = 0;
    for (size_t at = 0; at < part_count; at++) {
        size_bytes += parts[at].count + 1;
        for (size_t rest = parts[at].count >> 7; rest; rest >>= 7)
            size_bytes++;
    }
    return size_bytes;
}

/* Columns differ so much that a zstd block for each is up to a third smaller than one for all. */
static bool compress_parts(Buffer *out, const Buffer *parts, size_t part_count, ZSTD_CCtx *zstd)
{
    ZSTD_CCtx_reset(zstd, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, LEVEL);
    size_t plain_bytes = body_bytes(parts, part_count);
    ZSTD_CCtx_setPledgedSrcSize(zstd, plain_bytes);
    Buffer pending = {0};
    bool fine = true;
    for (size_t at = 0; fine && at < part_count; at++) {
        if (plain_bytes > ONE_BLOCK_BYTES && MAX(pending.count, parts[at].count) >= OWN_BLOCK_BYTES)
            fine = add_compressed(out, zstd, &pending, ZSTD_e_flush);
        add_part(&pending, &parts[at]);
    }
    fine = fine && add_compressed(out, zstd, &pending, ZSTD_e_end);
    vec_done(&pending);
    return fine;
}

bool chunk_add(Buffer *out, ChunkKind kind, const Buffer *parts, size_t part_count, ZSTD_CCtx *zstd)
{
    size_t plain_bytes = body_bytes(parts, part_count);
    if (plain_bytes > CHUNK_LIMIT_BYTES)
        return false;
    Buffer body = {0};
    bool compressed =
        zstd && compress_parts(&body, parts, part_count, zstd) && body.count < plain_bytes;
    if (!compressed) {
        body.count = 0;
        for (size_t at = 0; at < part_count; at++)
            add_part(&body, &parts[at]);
    }
    size_t start = out->count;
    buffer_add(out, CHUNK_MARKER, MARKER_BYTES);
    vec_push(out, (char)kind);
    vec_push(out, (char)(compressed ? STORED_ZSTD : STORED_PLAIN));
    add_u32(out, (uint32_t)body.count);
    add_u32(out, (uint32_t)plain_bytes);
    add_u32(out, checksum_of(body.items, body.count));
    add_u32(out, checksum_of(out->items + start, out->count - start));
    buffer_add(out, body.items, body.count);
    vec_done(&body);
    return true;
}

static bool parse_header(const char *bytes, Header *header)
{
    if (memcmp(bytes, CHUNK_MARKER, MARKER_BYTES) != 0)
        return false;
    Cursor cursor = cursor_over(bytes + MARKER_BYTES, CHUNK_HEADER_BYTES - MARKER_BYTES);
    header->kind = cursor_u8(&cursor);
    header->storage = cursor_u8(&cursor);
    header->stored_bytes = cursor_u32(&cursor);
    header->plain_bytes = cursor_u32(&cursor);
    header->checksum = cursor_u32(&cursor);
    return cursor_u32(&cursor) == checksum_of(bytes, CHUNK_HEADER_BYTES - sizeof(uint32_t)) &&
           header->stored_bytes <= CHUNK_LIMIT_BYTES && header->plain_bytes <= CHUNK_LIMIT_BYTES;
}

static void skip(ChunkReader *reader, uint64_t size_bytes)
{
    reader->offset += size_bytes;
    reader->skipped_bytes += size_bytes;
}

/* Bytes that lie within the file, until the next call. NULL when they cannot be read. */
static const char *bytes_at(ChunkReader *reader, uint64_t offset, size_t size_bytes)
{
    Buffer *stored = &reader->stored;
    if (offset >= reader->stored_offset &&
        offset + size_bytes <= reader->stored_offset + stored->count)
        return stored->items + (offset - reader->stored_offset);
    size_t ahead_bytes = MAX(size_bytes, MIN(READ_AHEAD_BYTES, reader->size_bytes - offset));
    vec_reserve(stored, ahead_bytes);
    reader->stored_offset = offset;
    stored->count = file_read(reader->fd, offset, stored->items, ahead_bytes)  ? ahead_bytes
                    : file_read(reader->fd, offset, stored->items, size_bytes) ? size_bytes
                                                                               : 0;
    return stored->count >= size_bytes ? stored->items : NULL;
}

/* Moves to the next header that is sound and whose body is within the file. */
static bool find_header(ChunkReader *reader, Header *header)
{
    while (reader->size_bytes - reader->offset >= CHUNK_HEADER_BYTES) {
        uint64_t left_bytes = reader->size_bytes - reader->offset;
        size_t size_bytes = MIN(SEARCH_BYTES, left_bytes);
        size_t places = size_bytes - CHUNK_HEADER_BYTES + 1;
        const char *window = bytes_at(reader, reader->offset, size_bytes);
        for (size_t at = 0; window && at < places; at++) {
            if (parse_header(window + at, header) &&
                at + CHUNK_HEADER_BYTES + header->stored_bytes <= left_bytes) {
                skip(reader, at);
                return true;
            }
        }
        skip(reader, places);
    }
    skip(reader, reader->size_bytes - reader->offset);
    return false;
}

static bool read_body(ChunkReader *reader, const Header *header, Cursor *body)
{
    const char *stored =
        bytes_at(reader, reader->offset + CHUNK_HEADER_BYTES, header->stored_bytes);
    if (!stored || checksum_of(stored, header->stored_bytes) != header->checksum)
        return false;
    if (header->storage == STORED_PLAIN) {
        *body = cursor_over(stored, header->stored_bytes);
        return header->plain_bytes == header->stored_bytes;
    }
    if (!reader->zstd)
        reader->zstd = ZSTD_createDCtx();
    vec_reserve(&reader->plain, header->plain_bytes);
    *body = cursor_over(reader->plain.items, header->plain_bytes);
    return header->storage == STORED_ZSTD && reader->zstd &&
           ZSTD_decompressDCtx(reader->zstd, reader->plain.items, header->plain_bytes, stored,
                               header->stored_bytes) == header->plain_bytes;
}

bool chunk_read(ChunkReader *reader, Chunk *chunk)
{
    for (Header header; find_header(reader, &header); skip(reader, chunk->file_bytes)) {
        chunk->kind = header.kind;
        chunk->file_bytes = CHUNK_HEADER_BYTES + (uint64_t)header.stored_bytes;
        if (read_body(reader, &header, &chunk->body)) {
            reader->offset += chunk->file_bytes;
            return true;
        }
    }
    return false;
}

void chunk_reader_done(ChunkReader *reader)
{
    vec_done(&reader->stored);
    vec_done(&reader->plain);
    ZSTD_freeDCtx(reader->zstd);
    reader->zstd = NULL;
}

Cursor chunk_next_part(Chunk *chunk)
{
    size_t size_bytes = chunk->body.left ? cursor_varint(&chunk->body) : 0;
    const void *bytes = cursor_bytes(&chunk->body, size_bytes);
    return bytes ? cursor_over(bytes, size_bytes) : (Cursor){.failed = true};
}
