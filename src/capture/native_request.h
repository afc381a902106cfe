/* Asking for a thread's registers and a copy of its stack. */
#pragma once

#include "native/state.h"
#include "target/thread_probe.h"

/* What capturing them has shown of one thread. It starts zeroed. */
typedef struct {
    Address stack_end;    /* set by whoever unwinds; 0 while unknown */
    uint64_t still_turns; /* its count of turns, if it had no CPU at the last capture */
    bool was_on_cpu;
    Activity activity; /* at that capture, of a thread that has no Python state */
} NativeHistory;

typedef struct {
    ThreadHandle *thread;
    pid_t own_tid;
    NativeHistory *history;
} NativeRequest;
