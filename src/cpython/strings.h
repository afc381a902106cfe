/* Python's str and bytes objects. */
#pragma once

#include "base/buffer.h"
#include "cpython/layout.h"

typedef enum { READ_FAILED, READ_WHOLE, READ_TRUNCATED } ReadResult;

/* Adds a str of any width as clean text. One of more than `limit` characters gives its start and
 * "(len=N)". A failure adds nothing. */
ReadResult string_read(const Layout *layout, Memory *memory, Address string, size_t limit,
                       Buffer *out);

/* Replaces the buffer's contents with at most `limit` characters of a str, as they are stored:
 * `*width` bytes each. `*length` is that of the whole str. */
bool string_read_raw(const Layout *layout, Memory *memory, Address string, size_t limit,
                     Buffer *out, size_t *width, uint64_t *length);

enum { SHORT_STRING_BYTES = 64 };

/* Whether a str is `ascii`, which is at most SHORT_STRING_BYTES long. */
bool string_equals(const Layout *layout, Memory *memory, Address string, const char *ascii);

/* Replaces the buffer's contents with those of a bytes object. One over the limit fails. */
bool bytes_read(const Layout *layout, Memory *memory, Address bytes, size_t limit_bytes,
                Buffer *out);
