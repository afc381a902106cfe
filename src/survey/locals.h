/* Reads the variables of a process's threads and tasks, on the caller's thread and with no sampler.
 *
 * Each stack is read twice, since any thread may change a container, and a value is proved when the
 * readings agree and its thread had no CPU from before the first until after the second. A running
 * thread is kept off its CPU for that long by reading there. A task must be suspended in the same
 * frames at both readings. */
#pragma once

#include "base/error.h"
#include "model/locals.h"

typedef struct {
    bool unmasked;
    bool may_preempt;
    bool threads, tasks; /* which to read */
    ThreadId tid;        /* only this thread; 0 for all */
    TaskId task;         /* likewise */
} LocalsRequest;

/* Fails when the process has ended, or its PID is another's. `locals` is then empty. */
bool locals_read(const ProcessInfo *process, const LocalsRequest *request, Locals *locals,
                 Error *error);
