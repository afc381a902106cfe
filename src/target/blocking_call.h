/* What the system call in which a thread sleeps is waiting for. */
#pragma once

#include "target/memory.h"

typedef enum {
    BLOCKED_UNKNOWN, /* /proc does not show the call */
    BLOCKED_FUTEX,
    BLOCKED_SLEEP,
    BLOCKED_DESCRIPTOR,
    BLOCKED_POLL, /* on several descriptors */
    BLOCKED_CHILD,
    BLOCKED_FILE_LOCK,
    BLOCKED_SIGNAL,
    BLOCKED_OPEN, /* of a named pipe, or on a slow file system */
    BLOCKED_OTHER,
} BlockedOn;

typedef enum { TIMEOUT_UNKNOWN, TIMEOUT_NONE, TIMEOUT_SET } Timeout;

typedef enum {
    VERB_NONE,
    VERB_READ,
    VERB_WRITE,
    VERB_ACCEPT,
    VERB_CONNECT,
    VERB_SYNC,
} DescriptorVerb;

typedef struct {
    BlockedOn on;
    Timeout timeout;
    DescriptorVerb verb;
    int32_t number;       /* of the call */
    int32_t id;           /* the descriptor; or the child, in the target's PID namespace; or -1 */
    Address address;      /* the futex, or the path */
    Address before_futex; /* the word in front of it, where CPython notes what a thread parks on */
} BlockingCall;

/* From the number (negative if unknown) and arguments in /proc/PID/task/TID/syscall. Arguments that
 * point to the thread's stack are followed, in one read at most, so call it at once. */
BlockingCall blocking_call_decode(long number, const uint64_t arguments[6], Memory *memory);

bool blocking_call_same(const BlockingCall *left, const BlockingCall *right);

bool blocking_call_is_on_socket(const BlockingCall *call); /* by its nature */

/* Adds the call's name, or its number if it has none here. */
void blocking_call_add_name(Buffer *out, const BlockingCall *call);

/* Adds the path of a BLOCKED_OPEN, as clean text. */
bool blocking_call_add_path(Buffer *out, const BlockingCall *call, Memory *memory);
