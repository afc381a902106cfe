/* Turns a run into the bytes of a .ttop. Each call adds whole chunks to `out`. */
#pragma once

#include "model/segment.h"

typedef struct Writer Writer;

/* Adds the start of the file. */
Writer *writer_start(const RunInfo *run, bool compress, Buffer *out);

/* False, with nothing added, for a segment over the format's limits. */
bool writer_add(Writer *writer, const Segment *segment, Buffer *out);

/* Adds the end of the file, and frees the writer. `lost_count` segments were left out. */
void writer_finish(Writer *writer, uint64_t lost_count, Buffer *out);
