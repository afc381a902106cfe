/* A thread's chain of frames as an interned stack. What has not changed since the last chain costs
 * a comparison. */
#pragma once

#include "cpython/code.h"

enum { STACK_LIMIT = 8192 }; /* frames; a deeper stack keeps half of this from each end */

/* What all the threads of a process share. */
typedef struct {
    Symbols *symbols;
    CodeCache *codes;
    bool native; /* mark where C code lies between Python frames */
    FrameId gc, native_marker, unreadable;
} Stacker;

Stacker stacker_make(Symbols *symbols, CodeCache *codes, bool native);

typedef struct {
    StackId stack; /* up to and with this frame */
    uint32_t visible_count;
    Flaws flaws; /* likewise */
} Level;

/* Which end of a chain, if any, is not the real one. */
typedef enum { CHAIN_WHOLE, CHAIN_LACKS_LEAF, CHAIN_LACKS_ROOT } ChainEnds;

/* Zero one before its first use. */
typedef struct {
    FrameChain chain;
    ChainEnds ends;
    VEC(Level) levels;       /* one for each of `chain` */
    VEC(LiveFrame) visible;  /* the frames that Python itself would show */
    VEC(uint32_t) positions; /* for each of `visible`, the frames beneath it in the stack */
    uint64_t code_epoch, code_generation, checks;
    size_t settled_count; /* of the first frames, at the last full check */
    bool kept_callers;    /* the last update changed at most the position of the leaf */
    StackId stack;
    Flaws flaws;
} ThreadStack;

void thread_stack_done(ThreadStack *stack);

/* Makes `chain` the thread's, and leaves the old one in its place. Returns whether it differs. */
bool thread_stack_update(ThreadStack *stack, const Stacker *stacker, Memory *memory,
                         FrameChain *chain, ChainEnds ends);

/* Whether some piece failed to be read, and may succeed next time. */
bool thread_stack_needs_rereading(const ThreadStack *stack);

/* The stack with <GC> on top of its first `visible_count` Python frames. */
StackId thread_stack_with_gc(const ThreadStack *stack, const Stacker *stacker,
                             size_t visible_count);
