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

/* Terminated bytes, as clean text that holds until `scratch` next changes. */
static inline const char *field_text(Cursor *cursor, Buffer *scratch)
{
    size_t length = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;
    const char *bytes = cursor_bytes(cursor, length + 1);
    scratch->count = 0;
    if (bytes)
        text_add_clean(scratch, bytes, length);
    return buffer_text(scratch);
}
