/* The walk from a thread's registers towards its root, for the unwinder. */
#pragma once

#include "native/unwinder.h"

typedef struct {
    const Site *site;
    Address sp, cfa;    /* its part of the stack. `cfa` is 0 when its caller is not known */
    bool ends_in_gap;   /* frames are missing between it and the next */
    uint64_t saved[12]; /* its callee-saved registers, where known; for eval frames alone */
} Step;

typedef struct {
    CodeMap *map;
    const EvalCall *calls;
    size_t call_count;
    VEC(Step) steps; /* leaf first */
    bool reached_root;
    bool met_unknown_code; /* so the map may be out of date */
} Walk;

/* Fills in the last three members. */
void walk_stack(Walk *walk, const NativeState *leaf);
