/* What a sampler knows of its process between ticks. Private to this folder, and to one thread at
 * a time. */
#pragma once

#include "base/map.h"
#include "cpython/running.h"
#include "cpython/stack.h"
#include "cpython/states.h"
#include "cpython/verify.h"
#include "sampler/preempt.h"
#include "sampler/sampler.h"
#include "sampler/surveyor.h"
#include "target/ptrace_stop.h"

typedef struct WatchedThread WatchedThread;

typedef struct {
    InterpreterEntry entry;
    Address gil;
    InterpreterState now, before; /* at this tick and the last */
    bool is_unread;               /* `now` is left over from an earlier tick */
    int64_t waiting_changed_ns;   /* when a thread last began to wait for the GIL */

    WatchedThread *collector; /* NULL while none is known to collect */
    size_t collector_frames;  /* its Python frames beneath the collector */
    LiveFrame collector_caller;
    int64_t not_collecting_ns; /* when it was last seen so */
    bool holder_is_innocent;   /* of the collection under way */
} WatchedInterpreter;

struct WatchedThread {
    WatchedInterpreter *interpreter;
    ThreadState state; /* as last read */
    pid_t tid;         /* 0 until it is known */
    uint64_t tid_of;   /* the pthread id for which `tid` was found */
    int64_t listed_ns;
    uint64_t listing; /* the last one that held it */
    bool is_gone;

    Plan plan;
    Haunts haunts;
    ThreadStack stack;
    bool has_exception;
    Running running;
    uint64_t read_tick;
    bool moved;           /* at `read_tick` */
    uint32_t still_ticks; /* readings since it last moved */
    uint32_t calm_ticks;  /* readings since anything but its leaf's position changed */

    bool holds_gil, wants_gil;
    Activity activity;
    bool is_lively;
    int probe_fd;
    int64_t probed_ns, active_ns;

    bool is_touched; /* it is in `touched` */
    bool is_published;
    ThreadChange published;
};

typedef struct {
    /* Constant. */
    const Process *process;
    Runtime runtime;
    SamplerOptions options;
    Feed *feed;
    Surveyor *surveyor; /* may be NULL */
    bool sees_futexes, futex_names_gil;
    States known_states;

    Memory *memory; /* borrowed */
    Prefetch prefetch;
    CodeCache *codes;
    Stacker stacker;
    RunningReader *running_reader;
    unsigned asyncio_generation;
    KnownLinks links;
    Preempter preempter;
    Stopper stopper;
    Capture method;

    uint64_t tick;
    int64_t first_tick_ns, now_ns;
    uint64_t proved_reads, verified_reads; /* not yet added to the feed's */

    VEC(WatchedInterpreter *) interpreters;
    VEC(WatchedThread *) threads;
    Map threads_by_address; /* positions in `threads` */
    WatchedThread *focus;   /* the thread that is likeliest to be running; may be NULL */
    Plan plan;              /* for a tick with no focus */
    WatchedThread *parked;  /* the focus, while its turns are counted in place of reading it */
    int parked_fd;
    SchedStat parked_stat;
    unsigned sleepy_ticks;
    uint64_t main_pthread_id;
    TidFinder tid_finder;
    uint64_t listing;
    int64_t listed_ns;
    uint64_t swept_tick;
    size_t search_cursor;
    unsigned search_rest, search_failures;
    bool list_is_stale; /* some thread's link is known to have changed */
    bool has_too_many_threads;
    uint64_t degraded_tick; /* the last at which some reading failed in part */

    int64_t probed_ns;
    VEC(WatchedThread *) lively; /* those that are probed often */
    size_t lively_cursor, dormant_cursor;
    int64_t sleepers_paid_ns, dormant_due_ns;
    unsigned open_probes;

    VEC(WatchedThread *) touched; /* those whose sample may differ from the published one */
    VEC(uint32_t) free_slots, ended_slots;
    uint32_t slot_count;
    bool lost_record; /* the last one did not fit the ring */

    /* Scratch. */
    FrameChain walked, verified;
    InterpreterList listed_interpreters;
    VEC(Range) ranges;
    Buffer bytes;
} Watch;

static inline void watch_touch(Watch *watch, WatchedThread *thread)
{
    if (!thread->is_touched)
        vec_push(&watch->touched, thread);
    thread->is_touched = true;
}

static inline WatchedThread *watch_find_thread(const Watch *watch, Address address)
{
    const uint64_t *position = map_find(&watch->threads_by_address, address);
    return position ? watch->threads.items[*position] : NULL;
}

/* Whether the GIL's switches tell which threads can have run. */
static inline bool watch_trusts_gil(const Watch *watch)
{
    return !watch->runtime.layout.free_threaded && watch->interpreters.count == 1;
}

/* reader.c */

/* Reads the interpreters' states and, at the same moment, the thread that is running. */
void reader_read_focus(Watch *watch);

/* Reads a thread, unless this tick has done so. */
void reader_read_thread(Watch *watch, WatchedThread *thread);

/* parking.c */

/* Whether the focus is proved not to have run since it was last read. Call it once a tick, first.
 */
bool parking_holds(Watch *watch);
void parking_end(Watch *watch);

/* sweep.c */

/* Reads, of the threads that this tick has not, each one that has moved. */
void sweep_threads(Watch *watch);

/* Likewise, when at most `sought` of them can have held the GIL. Finding that many that have moved
 * proves that the rest have not, and is often far cheaper than checking them all. */
void sweep_for_holders(Watch *watch, uint64_t sought);

/* roster.c */

/* Brings the lists of interpreters and threads up to date, and reads the new threads. */
void roster_update(Watch *watch);
void roster_clear(Watch *watch);

/* activity.c */

/* Finds who holds the GIL, who waits for it, and who is on a CPU. */
void activity_update(Watch *watch, bool is_first_tick);
bool activity_holds_gil(const Watch *watch, const WatchedThread *thread);

void activity_forget(Watch *watch, WatchedThread *thread);

/* collector.c */

/* Finds the thread, if any, that is collecting the interpreter's garbage. */
void collector_update(Watch *watch, WatchedInterpreter *interpreter);

/* publish.c */

/* Writes the tick to the ring, with what has changed. */
void publish_tick(Watch *watch, int64_t time_ns, int64_t weight_ns);

/* watch.c */

/* Borrows `process`, `memory` and `symbols`. Set `feed` and `surveyor` before the first tick. */
void watch_init(Watch *watch, const Process *process, const Runtime *runtime, Memory *memory,
                Symbols *symbols, const SamplerOptions *options);
void watch_done(Watch *watch);

/* Samples every thread, by `method`. Publishing is the caller's. */
void watch_tick(Watch *watch, int64_t now_ns);
