/* The format keeps every table as columns, while a run comes row by row. So the text of each column
 * goes to a stream of its own, to be copied out later. */
#pragma once

#include <stdio.h>

#include "record/streams.h"

/* Zeroed but for `out`, it is empty. */
typedef struct {
    FILE *out;
    Buffer json; /* not yet written to `out` */
    StreamStore store;
    bool has_small_blocks; /* since each column holds a block in memory */
    bool failed;           /* the store has */
    Error why;
} ColumnWriter;

/* Where to add the column's next cell. */
Buffer *column_cell(ColumnWriter *writer, Stream *column);

/* Adds the column to the JSON, as a member that is an array. */
void column_write(ColumnWriter *writer, const char *name, Stream *column);
void column_write_constant(ColumnWriter *writer, const char *name, const char *value,
                           size_t length);
