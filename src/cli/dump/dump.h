/* Every thread and task of some processes at one moment: what `dump` prints. */
#pragma once

#include "analysis/findings.h"
#include "model/lens.h"
#include "model/locals.h"
#include "model/source.h"
#include "model/wait_text.h"

typedef struct {
    Samples latest; /* its latest whole stack, if it has one */
    int64_t waited_ns;
} ThreadDump;

typedef struct {
    const Segment *segment;
    VEC(ThreadDump) threads;          /* the main one first */
    Census *census;                   /* owned, with ids in the dump's symbols; or NULL */
    const Inventory *heap;            /* or NULL */
    MAP(TaskId, size_t) runners;      /* indexes into `threads` */
    Locals locals;                    /* empty unless they were asked for */
    MAP(TaskId, size_t) task_locals;  /* indexes into its stacks */
    MAP(uint64_t, size_t) own_locals; /* likewise, by interpreter and thread */
} ProcessDump;

/* It borrows from the snapshot. */
typedef struct {
    Lens *lens;
    const Symbols *symbols;
    VEC(ProcessDump) processes; /* by PID */
    Findings findings;
} Dump;

/* As at each process's last tick. */
void dump_collect(Dump *dump, const Snapshot *snapshot, const LensOptions *options);
void dump_done(Dump *dump);

/* Call it once `locals` is filled. */
void dump_index_locals(ProcessDump *process);

/* The thread that runs the task, or NULL. */
const ThreadDump *dump_runner(const ProcessDump *process, const Task *task);

typedef struct {
    FrameId id;
    const FrameLocals *locals; /* NULL where none were read */
} DumpFrame;

/* A stack as it is printed. Locals are read a moment after the sample: if the stack has changed
 * since, the frames are those of that moment. Zero one before its first use. */
typedef struct {
    const Symbols *symbols;
    VEC(DumpFrame) frames;     /* outermost first */
    const StackLocals *locals; /* or NULL */
    bool lacks_locals;         /* they were asked for, and some frame's could not be read */
    FrameList scratch;
} DumpStack;

/* The frames of a running task come from its thread. */
void dump_thread_stack(const Dump *dump, const ProcessDump *process, const ThreadDump *thread,
                       DumpStack *stack);
void dump_task_stack(const Dump *dump, const ProcessDump *process, const Task *task,
                     DumpStack *stack);
void dump_stack_done(DumpStack *stack);

typedef struct {
    States state;
    const char *key, *words;
} StateName;

enum { STATE_NAME_COUNT = 9 };
extern const StateName STATE_NAMES[STATE_NAME_COUNT];
