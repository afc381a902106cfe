/* Bytes being built. A zeroed Buffer is empty; release it with vec_done(). */
#pragma once

#include <stdint.h>

#include "base/vec.h"

typedef VEC(char) Buffer;

void buffer_add(Buffer *buffer, const void *bytes, size_t size_bytes);
void buffer_add_text(Buffer *buffer, const char *text); /* without its terminator */
void buffer_format(Buffer *buffer, const char *format, ...) __attribute__((format(printf, 2, 3)));
void buffer_add_varint(Buffer *buffer, uint64_t value); /* LEB128 */
void buffer_add_zigzag(Buffer *buffer, int64_t value);

/* The bytes as a C string, valid until the buffer next changes. */
const char *buffer_text(Buffer *buffer);

/* Adds a string with its terminator to a pool of strings, and returns its offset. */
uint32_t buffer_pool_text(Buffer *pool, const char *text);
