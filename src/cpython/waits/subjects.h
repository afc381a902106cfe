/* What a call into the library waits for, read from its frames: the same for threads and tasks. */
#pragma once

#include "cpython/live_frames.h"
#include "cpython/waits/sites.h"
#include "target/blocking_call.h"

typedef struct {
    WaitKind kind;
    Address object;       /* or 0 */
    StringId own_name;    /* a thread's or a module's; 0 for an object that the code names */
    uint64_t owner_ident; /* the threading.get_ident() of the thread that it waits for, or 0 */
    int32_t fd;           /* or -1 */
    pid_t child;          /* in the target's PID namespace, or 0 */
} WaitSubject;

WaitSubject wait_subject_read(const FrameReader *reader, const WaitSite *site,
                              const LiveFrames *frames);

/* Appends the unfinished futures for which a WAIT_FUTURE waits. False if they are not all known. */
bool wait_subject_futures(const FrameReader *reader, const WaitSite *site, const LiveFrames *frames,
                          Addresses *futures);

/* Where /proc does not show a thread's system call: what the C function that it has called would
 * be doing, and in `lock` the object of a BLOCKED_FUTEX. */
BlockingCall wait_subject_infer_call(Objects *objects, const LiveFrame *leaf, Address *lock);

/* Whether it is in a method of one of Python's own sockets, which poll if they have a timeout. */
bool wait_subject_is_socket_call(Objects *objects, const LiveFrame *leaf);
