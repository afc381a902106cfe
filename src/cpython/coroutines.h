/* The chain of coroutines and generators in which a task is suspended. */
#pragma once

#include "cpython/code.h"
#include "cpython/witness.h"

enum { CHAIN_WALK_LIMIT = 100000 };

typedef struct {
    LiveFrames frames; /* outermost first; one that is not Python's has no address */
    bool is_running;   /* then `frames` holds the outermost alone */
    Flaws flaws;
} Chain;

/* Replaces the chain's contents. After a failure it holds the frames that were read before it. */
void chain_read(Objects *objects, CodeCache *codes, Address coroutine, Witnesses *witnesses,
                Chain *chain);

/* The Python generator or coroutine that an awaitable is, or drives; 0 when there is none. */
Address awaitable_generator(Objects *objects, Address awaitable);

/* The code of a generator or coroutine that has not finished; for any other object, its type. */
Address generator_code(Objects *objects, Address generator);
