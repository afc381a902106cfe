/* Names from the target, made safe once on the way in and once on the way out.
 *
 * Every string in the model is "clean": valid UTF-8 with no NUL. It may hold control characters,
 * which JSON and protobuf can carry; a terminal or a line-based file needs text_add_printable(). */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

/* Adds one character. NUL and surrogates are spelled as Python would: \x00, \udc80. */
void text_add_character(Buffer *out, uint32_t character);

/* Adds any bytes as clean text. A byte that is not UTF-8 becomes \xNN. */
void text_add_clean(Buffer *out, const char *bytes, size_t size_bytes);

/* The same into an array, cut between characters if it does not fit. */
void text_copy_clean(char *to, size_t size_bytes, const char *text);

/* Adds any string, with control, line-breaking and direction-changing characters, and the ASCII
 * ones in `also`, spelled \xNN or \uNNNN. */
void text_add_printable(Buffer *out, const char *text, const char *also);

/* Decodes the character at `bytes` and returns its length, or 0 when it is not valid UTF-8. */
size_t text_decode(const char *bytes, size_t size_bytes, uint32_t *character);

const char *text_basename(const char *path);

/* Figures for people. The result lasts to the end of the statement: pass text_count(n).text. */
typedef struct {
    char text[32];
} Figure;

Figure text_count(uint64_t count);       /* 10,000 */
Figure text_bytes(uint64_t size_bytes);  /* 512 B, 1.5 MB, 71 MB: a kB is 1,024 B */
Figure text_duration(int64_t length_ns); /* 250 us, 120 ms, 1.5 s, 3m05s, 2h10m */
