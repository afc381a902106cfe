/* What a library that schedules tasks must tell us. To add one, define both halves in a file of its
 * own, and list them in tasks.c and running.c. */
#pragma once

#include "cpython/coroutines.h"
#include "cpython/runtimes/hints.h"
#include "cpython/runtimes/releases.h"
#include "model/census.h"

enum { TASK_NAME_LIMIT = 200 }; /* characters; fewer where they would not fit TASK_NAME_BYTES */

/* The census: what all tasks are doing. */

enum { TASK_BATCH = 64 }; /* that are read together, and then proved together */

typedef enum {
    LINK_WAITER,  /* the task at `address` awaits this one */
    LINK_AWAITED, /* this one awaits it */
    LINK_SPAWNER, /* it started this one */
    LINK_CALLER,  /* the task whose coroutine is at `address` runs this one's first step */
} LinkKind;

typedef struct {
    LinkKind kind;
    StackId stack; /* a caller's coroutines */
    Address address;
    TaskId id; /* unless 0: another task may have the address by the time that it is read */
} TaskLink;

typedef struct {
    WaitKind kind;
    const char *call;
    Address object;
    uint64_t evidence; /* the runtime's own hash of what showed it */
} TaskWait;

typedef struct {
    Survey *survey;
    Objects *objects; /* the survey's */
    Symbols *symbols;
    CodeCache *codes;
    TaskHints *hints;
    Counters *losses;
    Libraries unfit;      /* a runtime adds to these, and lists no task of one that is among them */
    ThreadList threads;   /* of every interpreter that has some runtime */
    bool all_threads;     /* false when their list could not be read to its end */
    Witnesses *witnesses; /* for every field that a result rests on; may be NULL */

    /* Of the task in hand. */
    TaskId earlier_id; /* of the one at its address in the last census, or 0 */
    TaskId id;
    Address coroutine; /* 0 for a greenlet */
    Buffer name;
    bool name_is_cut;
    Chain chain;
    TaskWait wait; /* only where its frames cannot tell */
    /* For `find_links`: that of the last census, if it has not moved since. */
    TaskWait unmoved_wait;
    VEC(TaskLink) links; /* to be appended to, repeats and all */
} TaskReader;

/* All but `list` fail as Objects does. Those after `identify` concern the task that it last found.
 */
typedef struct {
    TaskRuntime kind;
    size_t state_bytes; /* of its private state, which starts zeroed */
    bool (*is_imported)(const Modules *modules);
    /* Begins a census: updates the hints, and appends the address of every task, in any order, some
     * perhaps of tasks that are done. False when some may be missing. */
    bool (*list)(void *state, TaskReader *reader, size_t limit, Addresses *tasks);
    /* Optional: these, at most TASK_BATCH, are about to be read in this order. */
    void (*prepare)(void *state, TaskReader *reader, const Address *tasks, size_t count);
    /* False when there is no live task there. Else sets the id, the coroutine and the name. */
    bool (*identify)(void *state, TaskReader *reader, Address task);
    uint32_t (*thread_of)(void *state, TaskReader *reader); /* a tid, or 0 */
    void (*read_chain)(void *state, TaskReader *reader);
    void (*find_links)(void *state, TaskReader *reader);
    void (*forget)(void *state); /* optional: what it has kept of other tasks may be stale */
    void (*finish)(void *state, TaskReader *reader); /* optional: all its tasks have been read */
    void (*done)(void *state);
} TaskCensusOps;

extern const TaskCensusOps ASYNCIO_CENSUS, GREENLET_CENSUS, TRIO_CENSUS;

/* Sorts those from `first` on and drops repeats: objects are then read one block after another. */
void addresses_sort(Addresses *addresses, size_t first);

/* Replaces the buffer's contents with a str, cut to fit TASK_NAME_BYTES. Returns whether it was. */
bool task_name_read(Objects *objects, Address string, Buffer *name);

/* The tick: what one thread is doing. */

typedef struct {
    States states; /* STATE_IN_LOOP and STATE_LOOP_BUSY */
    uint64_t step; /* as in ThreadChange */
    TaskId task;   /* 0 when none runs, or it could not be tied to this stack */
    size_t depth;  /* the frames beneath the task's own */
    TaskRuntime runtime;
    char name[TASK_NAME_BYTES];
    TaskCallers callers; /* owned */
    bool needs_survey;   /* the stack shows a runtime at work, so its tasks may be changing */
} Running;

typedef struct {
    Objects *objects; /* reads that recur from tick to tick are cheap, and others are not */
    Memory *direct;   /* the target as it is now */
    TaskHints *hints; /* NULL until a census has found some runtime */
    Address thread_state;
    const LiveFrame *frames; /* the visible ones, root first */
    size_t count;
    /* For each role, and for coroutines, the depth of the stack up to the last such frame; or 0. */
    size_t after[ROLE_COUNT];
    size_t after_coroutine;
    Buffer *name; /* scratch */
} ThreadFrames;

typedef struct {
    TaskRuntime kind;
    size_t state_bytes;
    /* Returns whether the thread is this runtime's, and then fills `running`, which is zeroed. */
    bool (*read)(void *state, const ThreadFrames *thread, Running *running);
    void (*done)(void *state); /* optional */
} TaskTickOps;

extern const TaskTickOps ASYNCIO_TICK, GREENLET_TICK, TRIO_TICK;

/* The position of the frame that this generator or coroutine owns, or `count`. */
size_t thread_frames_find(const ThreadFrames *thread, Address generator);

/* The code that has a frame at its address by now, or 0; and whether that is other code. Each costs
 * a system call. */
Address thread_frame_code_now(const ThreadFrames *thread, const LiveFrame *frame);
bool thread_frame_is_replaced(const ThreadFrames *thread, const LiveFrame *frame);

/* A word that changes whenever the thread switches greenlets or contexts. */
uint64_t thread_frames_switches(const ThreadFrames *thread);

/* Makes the task the running one, with the name that `thread->name` holds. */
void running_set_task(Running *running, const ThreadFrames *thread, TaskId id, size_t depth);

/* Where the frames of some function keep a local variable. Zero one before its first use. */
typedef struct {
    Address code;
    Offset offset;
} LocalPlace;

/* The variable's value, in one read once `place` knows this code. 0 when it has none. */
Address local_read(LocalPlace *place, Objects *objects, const LiveFrame *frame, const char *name);
