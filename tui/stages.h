/* Counting a long window in stages, newest first, so that no key has to wait for all of it.
 *
 * A statistic costs what enters and leaves its window. These choose a window that is near enough
 * to the one that it has counted. */
#pragma once

#include "model/lens.h"
#include "model/source.h"

enum { STAGE_RUNS = 12000 }; /* about 5 ms of counting; a larger segment is a stage by itself */

/* Whether moving from one window to the other is more than a stage. */
bool stages_is_far(const Snapshot *snapshot, const LensOptions *counted, const LensOptions *wanted);

/* Where the next stage starts: `wanted`'s own start, if it is the last. `counted_from_ns` is where
 * the one before started, or INT64_MAX for the first. */
int64_t stages_next_from_ns(const Snapshot *snapshot, int64_t counted_from_ns,
                            const LensOptions *wanted);
