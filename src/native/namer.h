/* Gives native frames their names, off the sampling thread.
 *
 * The sampler interns a native frame with its binary and offset alone. Before a stack is stored,
 * the namer replaces each such frame with the functions at that address, and leaves out the
 * interpreter's call machinery. */
#pragma once

#include "model/symbols.h"
#include "native/binaries.h"

/* For the sampler. */
FrameId unnamed_frame(Symbols *symbols, const Binary *binary, uint32_t offset);

typedef struct Namer Namer;

Namer *namer_new(Binaries *binaries); /* borrows them. Use it from one thread at a time */
void namer_free(Namer *namer);        /* accepts NULL */

/* The stack with names, in the same table. `*depth` counts frames from the root, and is made to
 * count the same ones. */
StackId namer_name_stack(Namer *namer, Symbols *symbols, StackId stack, uint16_t *depth);
