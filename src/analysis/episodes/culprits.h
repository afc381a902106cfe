/* Where the time of a possible episode went, and so whom to name. Zeroed, it is empty. */
#pragma once

#include "analysis/episodes/levels.h"

typedef struct MAP_KEY {
    StackId stack;
    uint32_t task_depth;
    WaitId wait;
    ThreadId tid;
} Suspect;

typedef SET(ThreadId) ThreadSet;

typedef struct {
    Segment *segment; /* owned: the latest that was counted; its table is that of the ids */
    int64_t counted_until_ns;
    MAP(Suspect, int64_t) times_ns;
} Suspects;

/* Counts the part of the episode that is in the segment and was not counted yet. A jump is blamed
 * on what is new: threads that are not in `old_threads`, and tasks first seen since it began. */
void suspects_count(Suspects *suspects, const Episode *episode, const Segment *segment, Lens *lens,
                    const ThreadSet *old_threads);

/* Fills in the culprit, with ids in `symbols`, and returns its share of the time. */
double suspects_blame(const Suspects *suspects, Episode *episode, Symbols *symbols);

void suspects_done(Suspects *suspects);
