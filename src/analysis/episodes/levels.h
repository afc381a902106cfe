/* A segment as series: at each tick, how many threads are of the sort that each kind of episode is
 * about. It costs the segment's runs and ticks, not their product. */
#pragma once

#include "base/map.h"
#include "model/episodes.h"
#include "model/lens.h"

typedef struct {
    int32_t of[EPISODE_TASK_JUMP]; /* tasks are counted by censuses, not ticks */
    ThreadId gil_holder;           /* or 0 */
    int64_t gil_wanted_since_ns;   /* without a break, by any one thread; INT64_MAX for none */
} TickLevels;

typedef VEC(TickLevels) Levels;

typedef struct {
    int64_t since_ns, until_ns;
} GilWait;

/* What one process carries from segment to segment. Zeroed at first; release it with map_done(). */
typedef MAP(ThreadId, GilWait) GilWaits;

/* Whether the samples' thread counts for a kind. For a freeze, that is the one that holds the GIL.
 */
bool levels_involve(EpisodeKind kind, const Samples *samples, const Segment *segment);

/* Replaces the levels with the segment's. `lens` passes its stacks through, and has no window. */
void levels_read(Levels *levels, GilWaits *waits, Lens *lens, const Segment *segment);
