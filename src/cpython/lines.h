/* Line tables: from a place in the bytecode to a place in the source. */
#pragma once

#include "model/symbols.h"

typedef struct {
    uint32_t first_unit; /* of two bytes; the place lasts until the next one's */
    int32_t line, end_line, column, end_column;
    FrameId frame; /* free for the caller to remember */
} Place;

typedef VEC(Place) Places;

/* Decodes a table of any version. Without `columns`, neighbours on one line become one place.
 * A damaged table gives the places before the damage, and no line after it. */
void lines_decode(int minor_version, const void *table, size_t size_bytes, int32_t first_line,
                  bool columns, Places *places);

/* Never NULL. Its line is NO_LINE for an instruction that has none. */
Place *lines_find(const Places *places, uint32_t unit);
