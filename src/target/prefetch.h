/* A Memory that fetches, in one system call, what was read at recent rounds.
 *
 * A Plan remembers the ranges that reading one thread has needed. Code that reads through a
 * Prefetch is written as if each read were its own; those that the plan did not foresee go to the
 * target, and join the plan. No bytes outlive their round. */
#pragma once

#include "base/buffer.h"
#include "target/memory.h"

typedef struct {
    Address start, end;
    Address used_start, used_end; /* since the plan was last trimmed */
    size_t copies[2];             /* offsets into the round's bytes */
    uint8_t idle, patience;       /* rounds unused, and how many it may stay so */
    bool holds_frames;
    bool ok, paired;
} Span;

/* Zero one before its first use, and release it with vec_done(&plan->spans). */
typedef struct {
    VEC(Span) spans; /* by address, apart from each other */
    uint32_t rounds;
} Plan;

typedef struct {
    Memory memory;  /* reads through this round */
    Memory *target; /* borrowed */
    Plan *plan;
    VEC(Span) late; /* what this round read beyond the plan */
    size_t last_hit;
    Buffer bytes;
    VEC(Range) ranges;
    bool twice;
    bool missed_frames; /* a view was not in the plan */
    /* When `guard` is set, every system call ends by reading the 32 bits there. */
    Address guard;
    int32_t guard_value; /* -1 when it could not be read */
} Prefetch;

void prefetch_init(Prefetch *prefetch, Memory *target);
void prefetch_done(Prefetch *prefetch);

/* Ends any earlier round and fetches the plan. With `twice`, the spans that hold frames are
 * copied a second time in the same system call. */
void prefetch_begin(Prefetch *prefetch, Plan *plan, bool twice, Address guard);

/* Revises the plan by what the round has used. */
void prefetch_end(Prefetch *prefetch);

/* Bytes that hold frames, without a copy; NULL when unreadable. Valid until the next read. */
const void *prefetch_view(Prefetch *prefetch, Address address, size_t size_bytes);

typedef struct {
    Address start;
    size_t size_bytes;
    const char *bytes;
} Glimpse;

/* A stretch that was fetched with the plan and holds these frame bytes; empty when none does. It
 * never reads the target. Valid until the next read. */
Glimpse prefetch_glimpse(Prefetch *prefetch, Address address, size_t size_bytes);

/* Both copies of bytes that hold frames. `copies[1]` is NULL when they were not copied twice. In a
 * round without `twice` the two are the same. Returns a number that is equal for bytes that were
 * copied together, or -1 when they are unreadable. */
long prefetch_pair(Prefetch *prefetch, Address address, size_t size_bytes, const void *copies[2]);
