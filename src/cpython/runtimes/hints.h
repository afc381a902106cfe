/* What the census has learnt of a process's task runtimes, for the sampler.
 *
 * The surveyor changes these while the sampler reads them, so a reader may meet a mixture of two.
 * Each is only a hint of where to look, which the reader checks against the target. */
#pragma once

#include <stdatomic.h>

#include "cpython/layout.h"
#include "cpython/runtimes/task_ids.h"

enum { HINTED_THREADS = 256, HINTED_INTERPRETERS = 64 };

typedef struct {
    _Atomic Address thread_state;
    _Atomic Address loop;
    _Atomic Address slot;  /* the word that holds `loop` for as long as it runs */
    _Atomic Address clock; /* a word that changes as the loop turns; 0 when none is known */
} LoopHint;

typedef struct {
    _Atomic Address interpreter, current_tasks, eager_tasks;
} InterpreterHint;

typedef struct {
    atomic_bool is_found; /* `layout` is constant from then on */
    Layout layout;        /* with what the asyncio module publishes */
    Offset task_node;     /* likewise: from 3.14, a task's node in its thread's list */
    atomic_size_t loop_count, interpreter_count;
    LoopHint loops[HINTED_THREADS];
    InterpreterHint interpreters[HINTED_INTERPRETERS];
    TaskIds ids;
} AsyncioHints;

typedef struct {
    _Atomic Address thread_state;
    _Atomic Address slot; /* the word that holds its current greenlet */
    _Atomic Address main, hub;
    atomic_bool has_tasks; /* greenlets besides those two */
} GreenletThreadHint;

typedef struct {
    _Atomic Offset parent; /* in a greenlet's C++ object */
    atomic_size_t thread_count;
    GreenletThreadHint threads[HINTED_THREADS];
    atomic_bool missed_hub; /* set by the sampler: one runs in a thread that has no hint */
} GreenletHints;

typedef struct {
    /* Changes when more is known, so that more may be said of a thread that has not moved. */
    atomic_uint generation;
    AsyncioHints asyncio;
    GreenletHints greenlet;
} TaskHints;

/* Stores a hint's word, and starts a new generation if that changes it. */
static inline void hint_set(TaskHints *hints, _Atomic Address *word, Address value)
{
    if (atomic_exchange(word, value) != value)
        hints->generation++;
}
