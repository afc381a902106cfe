/* Values read from a recording, each checked against its range. One that is outside fails the
 * cursor, and the lowest value in range stands in for it, so it is safe to use until the check. */
#pragma once

#include <string.h>

#include "base/cursor.h"
#include "base/text.h"

static inline uint64_t field_unsigned(Cursor *cursor, uint64_t highest)
{
    uint64_t value = cursor_varint(cursor);
    if (value <= highest)
        return value;
    cursor_fail(cursor);
    return 0;
}

/* `base` plus a signed difference. */
static inline int64_t field_after(Cursor *cursor, int64_t base, int64_t lowest, int64_t highest)
{
    int64_t value;
    if (!__builtin_add_overflow(base, cursor_zigzag(cursor), &value) && value >= lowest &&
        value <= highest)
        return value;
    cursor_fail(cursor);
    return lowest;
}

static inline int64_t field_signed(Cursor *cursor, int64_t lowest, int64_t highest)
{
    return field_after(cursor, 0, lowest, highest);
}

/* From a column whose last zero bytes were left out. */
static inline uint64_t field_sparse(Cursor *cursor, uint64_t highest)
{
    return cursor->left ? field_unsigned(cursor, highest) : 0;
}

static inline int64_t field_sparse_after(Cursor *cursor, int64_t base, int64_t highest)
{
    return cursor->left ? field_after(cursor, base, 0, highest) : base;
}

/* One of `count` kinds. `unknown` stands for one from a later release. */
static inline unsigned field_kind(Cursor *cursor, unsigned count, unsigned unknown)
{
    uint64_t kind = cursor_varint(cursor);
    return kind < count ? (unsigned)kind : unknown;
}

static inline unsigned field_sparse_kind(Cursor *cursor, unsigned count, unsigned unknown)
{
    return cursor->left ? field_kind(cursor, count, unknown) : 0;
}

static inline bool field_is_ascii(const char *bytes, size_t length)
{
    uint64_t bits = 0;
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= length; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        bits |= word;
    }
    for (; at < length; at++)
        bits |= (uint8_t)bytes[at];
    return !(bits & 0x8080808080808080U);
}

/* Terminated bytes, as clean text that holds until `scratch` or the cursor's bytes change. */
static inline const char *field_text(Cursor *cursor, Buffer *scratch)
{
    size_t length = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;
    const char *bytes = cursor_bytes(cursor, length + 1);
    if (!bytes || field_is_ascii(bytes, length))
        return bytes ? bytes : "";
    scratch->count = 0;
    text_add_clean(scratch, bytes, length);
    return buffer_text(scratch);
}
