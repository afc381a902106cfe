/* Time by stack over a window: what the functions, the call tree and the source view read.
 *
 * With from_ns 0 it is the whole run: it includes the lifetime totals of evicted segments, which
 * have threads' stacks and no tasks. Task markers are always folded. See window.h for its use. */
#pragma once

#include "analysis/stack_tree.h"
#include "analysis/window.h"

typedef struct {
    /* What every id in the profile, and in all that is made from it, means. With `async` or
     * `hide_gc` it is not the snapshot's table, and it is replaced when `generation` changes. */
    const Symbols *symbols;
    uint64_t generation;
    Tally total; /* the whole of every share; it includes threads with no Python frame */
    StackTree stacks;
    Window window;

    /* For the statistics that are built on it. */
    uint64_t serial; /* goes up by 1 at an update that `changes` describes, else by more */
    StackTree changes;
    StackTree recent; /* the end of the window alone, for trends: 2 s at most */

    Lens *lens;
    Lifetime *lifetime;
    int64_t used_nodes;
    size_t fresh_symbol_bytes; /* of the lens, after its first update */
} Profile;

void profile_update(Profile *profile, const Snapshot *snapshot, const LensOptions *options);
void profile_done(Profile *profile);
