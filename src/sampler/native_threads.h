/* The threads that have no Python state, such as those of BLAS, OpenMP and gRPC. They are sampled
 * only with native frames. */
#pragma once

#include "capture/capturer.h"
#include "sampler/roster.h"

typedef struct {
    ThreadHandle handle;
    pid_t own_tid;
    NativeStack native;
    States states;
    bool is_python; /* the roster has it for now */
    bool has_ended;
    uint64_t version;          /* rises whenever its sample may have changed */
    PublishedThread published; /* publisher.c; its `step` is the version */
    int64_t found_ns, ran_ns, due_ns;
    uint64_t listing;
} NativeThread;

/* Set the first four members, which are borrowed, and zero the rest. */
typedef struct {
    const Roster *roster;
    Capturer *capturer;
    NativeDecoder *decoder;
    Feed *feed;

    MAP(pid_t, NativeThread *) threads;
    uint64_t listing, roster_listing;
    int64_t listing_due_ns;
    size_t cursor;
    bool saw_one_run; /* at the last tick */
} NativeThreads;

void native_threads_done(NativeThreads *threads);

/* One tick. Without `is_wanted` every thread ends. One that has ended is freed once it is no longer
 * published. */
void native_threads_read(NativeThreads *threads, bool is_wanted, bool roster_grew, int64_t now_ns);
