/* Reading the frames of a thread that may be running, and keeping only what can be verified. */
#pragma once

#include "cpython/code.h"
#include "cpython/links.h"

typedef struct {
    const Layout *layout;
    Prefetch *prefetch;
    CodeCache *codes;
    KnownLinks *links;
} Verifier;

/* Frames outside the data stack that a thread has used lately: generators, entry frames, and
 * through 3.10 all. Nothing leads from a caller to one of these, so they must be remembered. */
typedef struct {
    Address addresses[12];
    unsigned next;
} RecentFrames;

typedef struct {
    StackTop tops[2];           /* from the two copies of the thread state */
    const FrameChain *walked;   /* by frames_walk(), from the first */
    bool reached_root;          /* its result */
    const FrameChain *previous; /* the thread's last chain */
    RecentFrames *recent;
} CopiedStack;

/* Builds the chain from the root up, for as long as each link holds in both copies. Returns
 * whether the last frame is known to be the leaf; if not, the chain holds verified callers. */
bool verify_chain(const Verifier *verifier, const CopiedStack *copied, FrameChain *chain);
