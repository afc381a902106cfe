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

/* Also empties its code cache. Call thread_stack_forget_ids() for each of its threads. */
void stacker_set_symbols(Stacker *stacker, Symbols *symbols);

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
    LiveFrames visible;      /* the frames that Python itself would show */
    VEC(uint32_t) positions; /* for each of `visible`, the frames beneath it in the stack */
    uint64_t code_epoch, code_generation;
    size_t standing_count; /* of the first frames, after their code was loaded */
    bool leaf_is_compiled; /* by the JIT, so that it has no line */
    bool met_new_code;     /* too late to name a frame or judge its line, so read again */
    bool kept_callers;     /* the last update changed at most the position of the leaf */
    StackId stack;
    Flaws flaws;
} ThreadStack;

void thread_stack_done(ThreadStack *stack);
void thread_stack_forget_ids(ThreadStack *stack); /* the next update decodes every frame */

/* Makes `chain` the thread's, and leaves the old one in its place. Returns whether it differs. */
bool thread_stack_update(ThreadStack *stack, const Stacker *stacker, Memory *memory,
                         FrameChain *chain, ChainEnds ends);

/* Whether some piece failed to be read, and may succeed next time. */
bool thread_stack_needs_rereading(const ThreadStack *stack);

/* Not so for a newest frame that has yet to start. */
static inline bool thread_stack_shows_leaf(const ThreadStack *stack)
{
    return stack->visible.count &&
           vec_last(&stack->visible)->address == vec_last(&stack->chain)->address;
}

static inline bool thread_stack_leaf_is(const ThreadStack *stack, FrameRole role)
{
    return stack->visible.count && vec_last(&stack->visible)->role == role;
}

/* The stack with <GC> on top of its first `visible_count` Python frames. */
StackId thread_stack_with_gc(const ThreadStack *stack, const Stacker *stacker,
                             size_t visible_count);
