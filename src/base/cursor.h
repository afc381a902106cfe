/* Bounds-checked reading of untrusted bytes. A read past the end sets `failed` and gives zero, as
 * does every later one, so a parser checks once per record. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const uint8_t *at;
    size_t left;
    bool failed;
} Cursor;

static inline Cursor cursor_over(const void *bytes, size_t size_bytes)
{
    return (Cursor){.at = bytes, .left = size_bytes};
}

const void *cursor_bytes(Cursor *cursor, size_t size_bytes); /* NULL on failure */
uint8_t cursor_u8(Cursor *cursor);
uint32_t cursor_u32(Cursor *cursor); /* little-endian */
uint64_t cursor_u64(Cursor *cursor);
void cursor_fail(Cursor *cursor);
uint64_t cursor_long_varint(Cursor *cursor);

/* LEB128. Most are one byte. */
static inline uint64_t cursor_varint(Cursor *cursor)
{
    if (!cursor->left || *cursor->at >= 0x80)
        return cursor_long_varint(cursor);
    cursor->left--;
    return *cursor->at++;
}

static inline int64_t cursor_zigzag(Cursor *cursor)
{
    uint64_t value = cursor_varint(cursor);
    return (int64_t)(value >> 1 ^ (0 - (value & 1)));
}
