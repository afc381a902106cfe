/* Copies stacks from one symbol table into another, remembering what it has copied. */
#pragma once

#include "base/map.h"
#include "model/census.h"
#include "model/own_code.h"

typedef struct MAP_KEY {
    StackId base, stack;
    uint32_t skipped;
} Graft;

typedef struct {
    Symbols *from, *to;        /* owned references */
    bool hide_gc, name_unread; /* as in LensOptions */
    OwnCodeReader *own_code;   /* borrowed; if set, only the user's frames and markers are copied */
    /* By id in `from`: the id in `to`, or 0 when not copied yet. */
    VEC(uint32_t) frames, stacks, waits;
    MAP(Graft, StackId) grafts;
    VEC(StackId) path;
} Projection;

/* Sets the two tables of a zeroed or a used one. It forgets its work if either is another. */
void projection_aim(Projection *projection, Symbols *from, Symbols *to);
void projection_done(Projection *projection); /* it can be aimed again */

StackId projection_stack(Projection *projection, StackId stack);
FrameId projection_frame(Projection *projection, FrameId id);
WaitId projection_wait(Projection *projection, WaitId id);
Census *projection_census(Projection *projection, const Census *census); /* a new one */

/* `stack` without its first `skipped` frames, on top of `base`, which is an id in `to`. */
StackId projection_graft(Projection *projection, StackId base, StackId stack, uint32_t skipped);
