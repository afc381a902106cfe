/* What a thread or a task holds, as its frames prove: the locks of the `with` blocks that it is in,
 * and the future of the job that it runs for a pool. A lock that was taken by acquire() leaves no
 * trace in them. */
#pragma once

#include "cpython/live_frames.h"

typedef struct {
    uint64_t holder; /* the caller's id for it; 0 when several seem to hold the object */
    FrameId taken_at;
} Holding;

typedef MAP(Address, Holding) Holdings;

/* Adds what the frames hold, and returns whether they hold anything. */
bool holdings_add(Holdings *holdings, const FrameReader *reader, const LiveFrames *frames,
                  uint64_t holder);
