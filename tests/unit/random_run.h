/* Seeded runs that use every member of the model, and a way to compare them. */
#pragma once

#include "model/segment.h"

typedef struct {
    RunInfo info;
    Symbols *symbols;
    VEC(Segment *) segments; /* of three processes, interleaved */
} RandomRun;

/* Each of a segment's arrays has about `size` items at most. */
RandomRun random_run(uint64_t seed, size_t segment_count, uint64_t size);
void random_run_done(RandomRun *run);

/* All that the segment holds, as text that does not depend on ids or offsets. */
Buffer describe_segment(const Segment *segment, const Symbols *symbols, bool with_earlier_census);
