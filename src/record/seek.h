/* Finds a time in a .ttop with no index. Chunks are nearly in time order and can be found by their
 * markers, so bisection works on any file, also on one that is cut or still being written. */
#pragma once

#include "record/chunk.h"

/* The offset of a chunk before which no segment ends after `time_ns`. */
uint64_t seek_time(ChunkReader *reader, int64_t time_ns);

/* Both are 0 for a file with no segment. */
void seek_extent(ChunkReader *reader, int64_t *start_ns, int64_t *end_ns);
