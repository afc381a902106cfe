/* A source file as numbered lines. A zeroed Listing has none. */
#pragma once

#include "base/buffer.h"

typedef struct {
    Buffer text;
    VEC(size_t) starts; /* of the lines from `first_line` on, and of the one after the last */
    int32_t first_line;
} Listing;

/* Finds the lines of `text`, as Python counts them, and keeps those of a range. */
void listing_index(Listing *listing, int32_t first_line, int32_t last_line);
void listing_done(Listing *listing);

/* Less than `first_line` when it has none. */
int32_t listing_last_line(const Listing *listing);

/* Replaces the buffer's contents with a line's bytes from `from` up to `to`, as clean text with
 * its tabs expanded, and returns them. A line that it does not have is "". */
const char *listing_excerpt(const Listing *listing, int32_t line, size_t from, size_t to,
                            Buffer *out);
