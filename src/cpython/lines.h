/* Line tables: from a location in the bytecode to a location in the source. */
#pragma once

#include "model/symbols.h"

typedef struct {
    uint32_t first_unit; /* of two bytes; the location lasts until the next one's */
    int32_t line, end_line, column, end_column;
    FrameId frame; /* free for the caller to remember */
} Location;

typedef VEC(Location) Locations;

/* Decodes a table of any version. Without `columns`, neighbours on one line become one location.
 * A damaged table gives the locations before the damage, and no line after it. */
void lines_decode(int minor_version, const void *table, size_t size_bytes, int32_t first_line,
                  bool columns, Locations *locations);

/* Never NULL. Its line is NO_LINE for an instruction that has none. */
Location *lines_find(const Locations *locations, uint32_t unit);
