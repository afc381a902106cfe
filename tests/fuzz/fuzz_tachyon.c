/* Tachyon's recordings. An input whose header asks for zstd has its records compressed here, so
 * that changes to them get past the decompressor. */
#include <endian.h>
#include <zstd.h>

#include "record/tachyon.h"
#include "tests/fuzz/replay.h"

enum { STRINGS_OFFSET_AT = 40, FRAMES_OFFSET_AT = 48, COMPRESSION_AT = 56 };

static void move_offset(Buffer *file, size_t at, uint64_t distance)
{
    Cursor cursor = cursor_over(file->items + at, sizeof(uint64_t));
    uint64_t offset = htole64(cursor_u64(&cursor) + distance);
    memcpy(file->items + at, &offset, sizeof offset);
}

static void replay_compressed(const uint8_t *bytes, size_t size_bytes, size_t records_end)
{
    size_t plain_bytes = records_end - TACHYON_HEADER_BYTES;
    Buffer file = {0};
    buffer_add(&file, bytes, TACHYON_HEADER_BYTES);
    vec_reserve(&file, file.count + ZSTD_compressBound(plain_bytes));
    file.count += ZSTD_compress(file.items + file.count, ZSTD_compressBound(plain_bytes),
                                bytes + TACHYON_HEADER_BYTES, plain_bytes, 1);
    move_offset(&file, STRINGS_OFFSET_AT, file.count - records_end);
    move_offset(&file, FRAMES_OFFSET_AT, file.count - records_end);
    buffer_add(&file, bytes + records_end, size_bytes - records_end);
    replay_bytes(file.items, file.count);
    vec_done(&file);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes)
{
    replay_bytes(bytes, size_bytes);
    Cursor header = cursor_over(bytes, size_bytes);
    cursor_bytes(&header, STRINGS_OFFSET_AT);
    uint64_t records_end = cursor_u64(&header);
    if (records_end >= TACHYON_HEADER_BYTES && records_end <= size_bytes && bytes[COMPRESSION_AT])
        replay_compressed(bytes, size_bytes, records_end);
    return 0;
}
