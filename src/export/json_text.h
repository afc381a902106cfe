/* Pieces of JSON text, for documents too large to build as a tree. */
#pragma once

#include "base/buffer.h"

/* With its quotes. "<" is escaped too, so that the text can stand inside a <script> element. */
void json_add_string(Buffer *out, const char *clean_text);

void json_add_integer(Buffer *out, int64_t value);
void json_add_milliseconds(Buffer *out, int64_t time_ns); /* to the microsecond */

/* `count` integers, as an array. */
void json_add_integers(Buffer *out, const int64_t *values, size_t count);

#define json_add_row(out, ...)                                                                     \
    json_add_integers((out), (const int64_t[]){__VA_ARGS__},                                       \
                      COUNT_OF(((const int64_t[]){__VA_ARGS__})))

/* Before an element or a member: adds a comma unless it is the first. Returns `out`. */
Buffer *json_next(Buffer *out);

/* Starts a member, whose name needs no escaping. Returns `out`. */
Buffer *json_member(Buffer *out, const char *name);
