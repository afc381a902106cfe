/* Copies stacks from one symbol table into another, remembering what it has copied. */
#pragma once

#include "base/map.h"
#include "model/symbols.h"

typedef struct {
    const Symbols *from; /* borrowed */
    Symbols *to;         /* borrowed */
    bool hide_gc;
    VEC(uint32_t) frames, stacks; /* by id in `from`: the id in `to`, or 0 when not copied yet */
    Map grafts;
    VEC(StackId) path;
} Projection;

/* Set the first three members and zero the rest. */
void projection_done(Projection *projection);

StackId projection_stack(Projection *projection, StackId stack);

/* `stack` without its first `skipped` frames, on top of `base`, which is an id in `to`. */
StackId projection_graft(Projection *projection, StackId base, StackId stack, uint32_t skipped);
