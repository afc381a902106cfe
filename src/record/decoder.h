/* Turns the chunks of a .ttop back into what was written. This is where trust begins: whatever the
 * bytes, a segment that comes out keeps every promise of model/segment.h. */
#pragma once

#include "model/segment.h"
#include "record/chunk.h"

/* Every chunk begins with this. Read it first. */
bool decode_run_info(Chunk *chunk, RunInfo *run);

typedef struct {
    Segment *segment;      /* the caller releases it; NULL when the chunk is not sound */
    bool follows_earlier;  /* its `earlier_census` is left to the caller: the latest of its pid */
    int64_t weight_ns;     /* of all its samples, those of tasks included */
    uint64_t files_offset; /* of the latest chunk of files before it, or 0 */
} Decoded;

Decoded decode_segment(Chunk *chunk, Symbols *symbols);

bool decode_times(Chunk *chunk, int64_t *start_ns, int64_t *end_ns); /* of a segment, and no more */

bool decode_end(Chunk *chunk, uint64_t *segment_count, uint64_t *lost_count);
