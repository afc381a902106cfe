/* What the sampler knows of each interpreter and thread state between ticks. Each part is written
 * by the module that its comment names, and by no other. */
#pragma once

#include "capture/observation.h"
#include "cpython/running.h"
#include "sampler/cpu_wait.h"
#include "sampler/native_stack.h"
#include "store/feed.h"
#include "target/blocking_call.h"

typedef struct SampledThread SampledThread;

typedef struct {               /* gc_thread.c */
    SampledThread *thread;     /* NULL while none is known to collect */
    size_t frames;             /* its Python frames beneath the collector */
    LiveFrame caller;          /* the last of those */
    int64_t not_collecting_ns; /* when it was last seen so */
    bool is_not_gil_holder;    /* known of the collection under way */
} Collection;

typedef struct {
    InterpreterEntry entry;     /* roster.c */
    InterpreterReading reading; /* capture */
    InterpreterState before;    /* reader.c: the reading at the last tick */
    int64_t waiting_changed_ns; /* activity.c: when a thread last began to wait for the GIL */
    Collection collection;
} SampledInterpreter;

typedef struct { /* roster.c */
    int64_t listed_ns;
    uint64_t listing;       /* the last one that held it */
    ThreadHandle handle;    /* its tid is 0 until it is known */
    pid_t own_tid;          /* as thread_own_tid() gave it */
    ThreadEntry identified; /* for which that was */
    bool is_changed;        /* it is in the roster's `changed` */
} ThreadIdentity;

typedef struct { /* reader.c */
    ThreadState state;
    CopyHistory history;
    ThreadStack stack;
    NativeStack native;
    StringId callee; /* of its leaf */
    Running running;
    Presence presence;
    SchedStat accounts;
    bool has_exception;
    bool is_gone;
    uint64_t tick;               /* of the last reading */
    bool moved;                  /* at that tick */
    uint32_t unmoved_reads;      /* since it last moved */
    uint32_t same_callers_reads; /* since anything but its leaf's position changed */
} ThreadReading;

typedef struct { /* activity.c */
    bool holds_gil, wants_gil;
    Activity kernel_state;
    CpuWait cpu_wait;
    bool is_recent; /* it is in the tracker's `recent` */
    int64_t probed_ns, active_ns;
    BlockingCall call;    /* in which it was last found asleep */
    uint32_t sleep_count; /* rises when that is known to be another sleep than before */
    bool has_run;         /* since then */
} ThreadActivity;

typedef struct {     /* sleeps.c */
    uint64_t serial; /* 0 while it is awake */
    uint64_t stack;  /* these three are as the surveyor was told */
    uint32_t count;
    pid_t tid;
    WaitOutline outline;
} ThreadSleep;

typedef struct {                  /* nesting.c */
    SampledThread *outer, *inner; /* thread states of other interpreters, on the same thread */
} ThreadNesting;

typedef struct { /* publisher.c */
    bool is_published;
    ThreadChange change;
} PublishedThread;

struct SampledThread {
    SampledInterpreter *interpreter;
    ThreadIdentity identity;
    ThreadReading reading;
    ThreadActivity activity;
    ThreadSleep sleep;
    ThreadNesting nesting;
    PublishedThread published;
};

typedef VEC(SampledThread *) SampledThreads;

static inline void threads_remove(SampledThreads *threads, const SampledThread *thread)
{
    for (size_t at = 0; at < threads->count; at++)
        if (threads->items[at] == thread)
            threads->items[at] = threads->items[--threads->count];
}

/* The thread state that stands for its thread. */
static inline SampledThread *thread_outermost(SampledThread *thread)
{
    while (thread->nesting.outer)
        thread = thread->nesting.outer;
    return thread;
}

/* The one that the thread is in. */
static inline SampledThread *thread_innermost(SampledThread *thread)
{
    SampledThread *innermost = thread = thread_outermost(thread);
    while ((thread = thread->nesting.inner))
        innermost = thread->reading.stack.chain.count ? thread : innermost;
    return innermost;
}
