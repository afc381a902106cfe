/* Time by stack over a window: what the functions, the call tree and the source view read.
 *
 * With from_ns 0 it is the whole run: it includes the lifetime totals of evicted segments, which
 * have threads' stacks and no tasks. Task markers are always folded. */
#pragma once

#include "analysis/stack_tree.h"
#include "analysis/statistic.h"

typedef struct {
    Window window;
    /* What every id in the profile, and in all that is made from it, means. Under some
     * lenses it is not the snapshot's table, and any update may replace it. */
    const Symbols *symbols;
    TimeSum total; /* the whole of every share; it includes threads with no Python frame */
    StackTree stacks;

    /* For the statistics that are built on it. */
    StackTree changes; /* since the update before, if the window's serial went up by just 1 */
    StackTree recent;  /* the end of the window alone, for trends: 2 s at most */

    int64_t used_nodes;
    size_t fresh_symbol_bytes; /* of the lens, after its first update */
} Profile;

extern const StatisticType PROFILE_STATISTIC;
extern const StatisticType FULL_PROFILE_STATISTIC; /* with libraries' frames, whatever `own_code` */
