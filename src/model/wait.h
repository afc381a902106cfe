/* What a sleeping thread or a suspended task waits for. Waits are interned like stacks
 * (model/symbols.h). Recordings store the numbers of kinds and flags: add only at the end. */
#pragma once

#include <stdint.h>

typedef uint32_t WaitId; /* 0 when nothing is known of a wait, or there is none */

/* X(id, its name in JSON and labels) */
/* clang-format off */
#define WAIT_KINDS(X) \
    X(UNKNOWN, "unknown") \
    X(LOCK, "lock") \
    X(CONDITION, "condition") \
    X(EVENT, "event") \
    X(SEMAPHORE, "semaphore") \
    X(BARRIER, "barrier") \
    X(QUEUE, "queue") \
    X(FUTURE, "future") \
    X(JOIN, "join") \
    X(IMPORT, "import") \
    X(FILE_LOCK, "file lock") \
    X(SLEEP, "sleep") \
    X(POLL, "poll") \
    X(CHILD, "child") \
    X(FILE, "file") \
    X(PIPE, "pipe") \
    X(SOCKET, "socket") \
    X(SIGNAL, "signal") \
    X(OTHER, "other")
/* clang-format on */

typedef enum {
#define X(id, name) WAIT_##id,
    WAIT_KINDS(X)
#undef X
        WAIT_KIND_COUNT
} WaitKind;

extern const char *const WAIT_KIND_NAMES[WAIT_KIND_COUNT];

enum {
    WAIT_IDLE = 1 << 0,       /* it waits for work, and holds nothing up */
    WAIT_TIMEOUT = 1 << 1,    /* known to have one */
    WAIT_NO_TIMEOUT = 1 << 2, /* known to have none */
    WAIT_DEADLOCKED = 1 << 3,
    WAIT_STARVED = 1 << 4,    /* for work that is queued behind it in its own pool */
    WAIT_UNACCEPTED = 1 << 5, /* on a connection that its peer has not accepted */
    WAIT_HOLDER_IS_THREAD = 1 << 6,
    WAIT_HOLDER_IS_PROCESS = 1 << 7,
    WAIT_IN_REQUEST = 1 << 8, /* beneath a server's or a pool's dispatcher */
    WAIT_UNREAD = 1 << 9,     /* the thread slept, but not even the kind of its wait is known */
};

/* Compared byte for byte, so it has no padding. */
typedef struct {
    uint16_t kind; /* a WaitKind */
    uint16_t flags;
    uint32_t call, on; /* StringIds: "recv" and "10.0.0.5:5432" */
    uint32_t held_at;  /* a FrameId: where the holder took it; 0 when unknown */
    uint64_t holder;   /* a thread's id or, for a task, a task's, unless a flag says; 0 unknown */
    uint64_t object;   /* its address in the target, or 0 */
} Wait;
