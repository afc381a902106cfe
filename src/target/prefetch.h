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
    VEC(Span) late;   /* what this round used beyond the plan */
    VEC(Span) extras; /* see prefetch_add_extra() */
    size_t last_hit, last_extra;
    Buffer bytes;
    VEC(Range) ranges;
    bool twice;
    bool missed_frames; /* a view was not in the plan */
    bool used_extras;
    /* When `guard` is set, every system call ends by reading the 32 bits there. */
    Address guard;
    int32_t guard_value; /* -1 when it could not be read */
} Prefetch;

void prefetch_init(Prefetch *prefetch, Memory *target);
void prefetch_done(Prefetch *prefetch);

/* Ends any earlier round and fetches the plan. With `twice`, the spans that hold frames are
 * copied a second time in the same system call. */
void prefetch_begin(Prefetch *prefetch, Plan *plan, bool twice, Address guard);

/* As prefetch_begin() with one copy and no guard, for a caller that fetches the plan itself: fill
 * `ranges`, then call prefetch_take_ranges(). That may also follow prefetch_begin(), before any
 * other read, to replace what it fetched. */
void prefetch_prepare(Prefetch *prefetch, Plan *plan);
void prefetch_take_ranges(Prefetch *prefetch);

/* Frame bytes that were copied together with the plan. If they are used, they join it. */
void prefetch_add_extra(Prefetch *prefetch, Address address, const void *bytes, size_t size_bytes);

/* Whether a view of these bytes is of the first copy, with its extras, rather than a later read. */
bool prefetch_copied_first(Prefetch *prefetch, Address address, size_t size_bytes);

/* Revises the plan by what the round has used. */
void prefetch_end(Prefetch *prefetch);

/* Bytes that hold frames, without a copy; NULL when unreadable. Valid until the next read. */
const void *prefetch_view(Prefetch *prefetch, Address address, size_t size_bytes);

typedef struct {
    Address start;
    size_t size_bytes;
    const char *bytes;
} PlannedBytes;

/* A stretch that was fetched with the plan and holds these frame bytes; empty when none does. It
 * never reads the target. Valid until the next read. */
PlannedBytes prefetch_planned_bytes(Prefetch *prefetch, Address address, size_t size_bytes);

/* Both copies of bytes that hold frames. `copies[1]` is NULL when they were not copied twice. In a
 * round without `twice` the two are the same. Returns a number that is equal for bytes that were
 * copied together, or -1 when they are unreadable. */
long prefetch_pair(Prefetch *prefetch, Address address, size_t size_bytes, const void *copies[2]);
