/* Every thread and task of some processes at one moment: what `dump` prints. */
#pragma once

#include <stdio.h>

#include "model/source.h"

typedef struct {
    const Thread *thread;
    const char *name;
    States states;
    StackId stack;
    TaskId task; /* the one that it runs, or 0 */
    const char *task_name;
    uint32_t task_depth;
} ThreadMoment;

typedef struct {
    const Segment *segment;
    VEC(ThreadMoment) threads; /* the main one first */
    const Census *census;      /* NULL when it has none */
} ProcessMoment;

/* It borrows from the snapshot. */
typedef struct {
    const Symbols *symbols;
    VEC(ProcessMoment) processes; /* by PID */
} Moment;

Moment moment_of(const Snapshot *snapshot); /* as at each process's last tick */
void moment_done(Moment *moment);

/* The thread that runs the task, or NULL. */
const ThreadMoment *moment_runner(const ProcessMoment *process, const Task *task);

/* The task's frames, outermost first. Those of a running one come from its thread. */
void moment_task_frames(const Moment *moment, const ProcessMoment *process, const Task *task,
                        FrameList *frames);

/* The names of the states, by bit. */
typedef struct {
    States state;
    const char *key, *words;
} StateName;

enum { STATE_NAME_COUNT = 8 };
extern const StateName STATE_NAMES[STATE_NAME_COUNT];

void moment_print_text(const Moment *moment, AsyncMode async, FILE *out);
void moment_print_json(const Moment *moment, FILE *out);
