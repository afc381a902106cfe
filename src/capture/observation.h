/* What capture is asked for, and what it yields: addresses and raw frames, never symbol ids. */
#pragma once

#include "capture/native_request.h"
#include "cpython/stack.h"
#include "cpython/states.h"
#include "cpython/verify.h"

typedef struct {
    Address address, gil;
    InterpreterState state;
    bool is_unread; /* `state` is left over from an earlier reading */
} InterpreterReading;

/* What copying one thread has needed lately. Zero one before its first use, and release it with
 * vec_done(&history->plan.spans). */
typedef struct {
    Plan plan;
    RecentFrames recent;
} CopyHistory;

typedef struct {
    const ThreadEntry *entry;   /* as last read */
    const FrameChain *previous; /* likewise */
    CopyHistory *history;
    int64_t began_ns; /* on the clock */

    /* The thread that runs it. Until that is known its tid is 0, and it is read passively. */
    ThreadHandle *thread;
    pid_t own_tid;
    uint64_t pthread_id;
    Address gil_alias; /* another thread state of that thread, in whose name it may hold the GIL */

    const InterpreterReading *interpreter;
    InterpreterReading *const *interpreters; /* to bring up to date in the same copy */
    size_t interpreter_count;

    bool is_focus;         /* the thread that is likeliest to be running Python */
    bool may_be_running;   /* it is the focus, or may run without the GIL */
    bool has_same_callers; /* for several readings now */
    bool was_asleep, sleeps_with_gil;
    NativeHistory *native; /* NULL unless its registers and stack are wanted too */
} ReadRequest;

typedef enum {
    PROOF_THREAD_GONE, /* another thread state has its address; nothing else is set */
    PROOF_UNREADABLE,  /* its state could not be read; nothing else is set */
    PROOF_VERIFIED,    /* read on the move, and cut where it could not be verified */
    PROOF_HELD,        /* it stood still while it was copied */
} Proof;

/* Whether the thread had a CPU, where reading it has shown that. */
typedef enum {
    PRESENCE_UNKNOWN,
    PRESENCE_ON_CPU,
    PRESENCE_OFF_CPU,
    PRESENCE_DISPLACED, /* it has none, but may have had one until we came */
} Presence;

/* It holds until the next is collected. */
typedef struct {
    Proof proof;
    Presence presence;
    SchedStat accounts; /* of a thread that was off its CPU, where they were read anyway */
    ThreadState state;
    FrameChain *python; /* the taker may swap it for another */
    ChainEnds ends;
    NativeState native;
    bool native_is_unchanged; /* it has not run since its last capture, so `native` is not set */
    Memory *memory; /* for decoding. What is read through it is copied with the stack next time */
} Observation;

/* Of a thread that has no Python state. It holds until the next is collected. */
typedef struct {
    Activity activity;
    Presence presence;
    bool is_unchanged; /* as above */
    NativeState state;
} NativeObservation;
