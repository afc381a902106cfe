/* Whose code a file is, and which line of a stack to name to the user. */
#pragma once

#include "model/symbols.h"

typedef enum {
    ORIGIN_USER,
    ORIGIN_PACKAGE, /* installed */
    ORIGIN_STDLIB,
    ORIGIN_NONE, /* a synthetic frame */
} Origin;

Origin origin_of_file(const char *file);
Origin origin_of(const Symbols *symbols, FunctionId function);

/* The innermost frame of the user's own code; failing that of a package; failing that the leaf.
 * It never looks beneath an event loop, since the line that started the loop explains nothing.
 * 0 when the stack has no Python frame. */
FrameId origin_blame(const Symbols *symbols, StackId stack);

/* Likewise, among the frames above the first `floor`: a task's depth keeps it within the task,
 * also under a loop that has no Python frames. */
FrameId origin_blame_above(const Symbols *symbols, StackId stack, uint32_t floor);

/* Likewise, where a line answers only for library calls that stay within a few files:
 * `json.dumps(x)` does, and the line that starts a framework does not. */
FrameId origin_blame_closely(const Symbols *symbols, StackId stack, uint32_t floor);
