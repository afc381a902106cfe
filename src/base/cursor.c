#include "base/cursor.h"

#include <endian.h>
#include <string.h>

void cursor_fail(Cursor *cursor)
{
    cursor->failed = true;
    cursor->left = 0;
}

const void *cursor_bytes(Cursor *cursor, size_t size_bytes)
{
    if (cursor->failed || size_bytes > cursor->left) {
        cursor_fail(cursor);
        return NULL;
    }
    const uint8_t *bytes = cursor->at;
    if (size_bytes) {
        cursor->at += size_bytes;
        cursor->left -= size_bytes;
    }
    return bytes;
}

static uint64_t fixed(Cursor *cursor, size_t size_bytes)
{
    uint64_t value = 0;
    const void *bytes = cursor_bytes(cursor, size_bytes);
    if (bytes)
        memcpy(&value, bytes, size_bytes);
    return le64toh(value);
}

uint8_t cursor_u8(Cursor *cursor)
{
    return (uint8_t)fixed(cursor, 1);
}

uint32_t cursor_u32(Cursor *cursor)
{
    return (uint32_t)fixed(cursor, 4);
}

uint64_t cursor_u64(Cursor *cursor)
{
    return fixed(cursor, 8);
}

uint64_t cursor_long_varint(Cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->left; shift += 7) {
        uint8_t byte = *cursor->at++;
        cursor->left--;
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    return 0;
}
