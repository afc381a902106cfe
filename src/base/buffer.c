#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void buffer_add(Buffer *buffer, const void *bytes, size_t size_bytes)
{
    if (size_bytes == 0)
        return;
    vec_reserve(buffer, buffer->count + size_bytes);
    memcpy(buffer->items + buffer->count, bytes, size_bytes);
    buffer->count += size_bytes;
}

void buffer_add_text(Buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_format(Buffer *buffer, const char *format, ...)
{
    for (size_t room = 64;;) {
        vec_reserve(buffer, buffer->count + room);
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(buffer->items + buffer->count, room, format, arguments);
        va_end(arguments);
        if (length < 0)
            return;
        if ((size_t)length < room) {
            buffer->count += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}

void buffer_add_varint(Buffer *buffer, uint64_t value)
{
    vec_reserve(buffer, buffer->count + 10);
    for (; value >= 0x80; value >>= 7)
        buffer->items[buffer->count++] = (char)(value | 0x80);
    buffer->items[buffer->count++] = (char)value;
}

void buffer_add_zigzag(Buffer *buffer, int64_t value)
{
    buffer_add_varint(buffer, (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0));
}

const char *buffer_text(Buffer *buffer)
{
    vec_reserve(buffer, buffer->count + 1);
    buffer->items[buffer->count] = '\0';
    return buffer->items;
}

uint32_t buffer_pool_text(Buffer *pool, const char *text)
{
    uint32_t offset = (uint32_t)pool->count;
    buffer_add(pool, text, strlen(text) + 1);
    return offset;
}
