/* The chain of coroutines and generators in which a task is suspended. */
#pragma once

#include "cpython/code.h"
#include "cpython/witness.h"

enum { CHAIN_WALK_LIMIT = 100000 };

typedef struct {
    FrameList frames; /* outermost first */
    bool is_running;  /* then `frames` holds the outermost alone */
    Flaws flaws;
} Chain;

/* Replaces the chain's contents. After a failure it holds the frames that were read before it. */
void chain_read(Objects *objects, CodeCache *codes, Address coroutine, Witnesses *witnesses,
                Chain *chain);
