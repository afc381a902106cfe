#include "export/protobuf.h"

#include <string.h>

enum { WIRE_VARINT = 0, WIRE_BYTES = 2, VARINT_LARGEST_BYTES = 10 };

static char *put_varint(char *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at++ = (char)value;
    return at;
}

static void add_field(Buffer *out, uint32_t field, unsigned wire_type, uint64_t value)
{
    vec_reserve(out, out->count + (size_t)2 * VARINT_LARGEST_BYTES);
    char *at = put_varint(out->items + out->count, field << 3 | wire_type);
    out->count = (size_t)(put_varint(at, value) - out->items);
}

void proto_add_number(Buffer *out, uint32_t field, uint64_t value)
{
    add_field(out, field, WIRE_VARINT, value);
}

void proto_add_bytes(Buffer *out, uint32_t field, const void *bytes, size_t size_bytes)
{
    add_field(out, field, WIRE_BYTES, size_bytes);
    buffer_add(out, bytes, size_bytes);
}

void proto_add_text(Buffer *out, uint32_t field, const char *clean_text)
{
    proto_add_bytes(out, field, clean_text, strlen(clean_text));
}

/* Leaves one byte for the length, which is enough for nearly every message. */
size_t proto_begin(Buffer *out, uint32_t field)
{
    add_field(out, field, WIRE_BYTES, 0);
    return out->count;
}

void proto_end(Buffer *out, size_t begun)
{
    size_t size_bytes = out->count - begun;
    size_t further_bytes = 0;
    for (size_t rest = size_bytes >> 7; rest; rest >>= 7)
        further_bytes++;
    if (further_bytes) {
        vec_reserve(out, out->count + further_bytes);
        memmove(out->items + begun + further_bytes, out->items + begun, size_bytes);
        out->count += further_bytes;
    }
    put_varint(out->items + begun - 1, size_bytes);
}
