/* Finds which of many sleeping threads have moved, with one system call for hundreds of them. */
#pragma once

#include "sampler/reader.h"

/* A zeroed one is ready. */
typedef struct {
    uint64_t swept_tick;
    size_t search_cursor;
    unsigned search_rest, search_failures;
    VEC(Range) ranges;
    Buffer bytes;
} Sweeper;

void sweeper_done(Sweeper *sweeper);

/* Reads, of the threads that this tick has not, each one that has moved. */
void sweep_threads(Sweeper *sweeper, Reader *reader);

/* Likewise, when at most `sought` of them can have held the GIL. Finding that many that have moved
 * proves that the rest have not, and is often far cheaper than checking them all. */
void sweep_for_holders(Sweeper *sweeper, Reader *reader, uint64_t sought);
