/* Frames as they lie in the target, and the walk down a chain of them. */
#pragma once

#include "cpython/layout.h"
#include "target/prefetch.h"

enum { WALK_LIMIT = 1 << 18 }; /* frames */

typedef enum { OWNER_THREAD, OWNER_GENERATOR, OWNER_FRAME_OBJECT, OWNER_ENTRY } Owner;

typedef struct {
    Address address, previous, code;
    uint64_t instruction; /* an address from 3.11; before, f_lasti */
    Address generator;    /* its owner, or 0 */
    int32_t tlbc_index;
    uint8_t owner;        /* an Owner. An entry frame marks a call from C, and has no code */
    bool entered_from_c;  /* 3.11's way to say the same */
    bool is_finished;     /* it says so itself; a finished frame does not always */
    bool may_call_inline; /* false when it says that it is executing, or is in C */
} RawFrame;

typedef struct { /* a VEC, root first */
    RawFrame *items;
    size_t count, capacity;
    size_t unchanged; /* at least so many of the first are as in the thread's previous chain */
} FrameChain;

/* What a thread state says of its frames. */
typedef struct {
    Address newest;
    Address chunk, chunk_top; /* the data stack, from 3.11 */
    Address base;             /* where the chain ends, from 3.15 */
    Address first_slot;       /* of the oldest chunk, when that holds a frame; set by the walk */
} StackTop;

/* `copy` holds the frame's first frame_header_bytes(). */
size_t frame_header_bytes(const Layout *layout);
RawFrame frame_decode(const Layout *layout, Address address, const void *copy);

/* As frame_same(), without decoding the copy. */
bool frame_is_as_known(const Layout *layout, const char *copy, const RawFrame *known);

static inline bool frame_same_call(const RawFrame *left, const RawFrame *right)
{
    return left->address == right->address && left->code == right->code &&
           left->previous == right->previous;
}

static inline bool frame_same(const RawFrame *left, const RawFrame *right)
{
    return frame_same_call(left, right) && left->instruction == right->instruction;
}

/* How many of its first frames are as in `known`, the thread's previous chain. */
size_t chain_count_common(const FrameChain *chain, const FrameChain *known);

/* Whether it differs from `known` in the position of its leaf at most. */
bool chain_keeps_callers(const FrameChain *chain, const FrameChain *known);

/* The oldest frame of the data stack is the root, unless C code resumed a generator beneath it. */
bool frame_is_root(const Layout *layout, const StackTop *top, const RawFrame *frame);

/* Follows the back links from the newest frame, and believes them. Returns whether that led to the
 * root; if not, the chain holds the newest frames alone. `known`, the thread's previous chain,
 * spares decoding the callers that have not changed. */
bool frames_walk(const Layout *layout, Prefetch *prefetch, StackTop *top, const FrameChain *known,
                 FrameChain *chain);
