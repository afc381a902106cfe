/* Our recordings. Nearly every change to a file breaks a checksum, so most inputs are cut at their
 * markers and framed again, sizes and checksums included, before they are read. */
#include "record/chunk.h"
#include "record/columns.h"
#include "tests/fuzz/replay.h"

static const uint8_t *find_marker(const uint8_t *from, const uint8_t *end)
{
    const uint8_t *found = memmem(from, (size_t)(end - from), CHUNK_MARKER, strlen(CHUNK_MARKER));
    return found ? found : end;
}

static void frame_again(Buffer *file, const uint8_t *header, const uint8_t *end, ZSTD_CCtx *zstd)
{
    const uint8_t *body = header + CHUNK_HEADER_BYTES;
    Chunk chunk = {.body = cursor_over(body, (size_t)(end - body))};
    Buffer parts[COLUMN_COUNT];
    for (size_t at = 0; at < COLUMN_COUNT; at++) {
        Cursor part = chunk_next_part(&chunk);
        parts[at] = (Buffer){.items = (char *)part.at, .count = part.left};
    }
    chunk_add(file, (ChunkKind)(header[strlen(CHUNK_MARKER)] % (CHUNK_FILES + 2)), parts,
              COLUMN_COUNT, zstd);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes)
{
    if (size_bytes % 8 == 0) {
        replay_bytes(bytes, size_bytes);
        return 0;
    }
    ZSTD_CCtx *zstd = size_bytes % 8 == 1 ? ZSTD_createCCtx() : NULL;
    Buffer file = {0};
    chunk_add_file_header(&file);
    const uint8_t *end = bytes + size_bytes;
    for (const uint8_t *at = find_marker(bytes, end); end - at >= CHUNK_HEADER_BYTES;) {
        const uint8_t *next = find_marker(at + CHUNK_HEADER_BYTES, end);
        frame_again(&file, at, next, zstd);
        at = next;
    }
    replay_bytes(file.items, file.count);
    vec_done(&file);
    ZSTD_freeCCtx(zstd);
    return 0;
}
