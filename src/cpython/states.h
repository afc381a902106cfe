/* What an interpreter and a thread say of themselves at one moment: the GIL, the collector, and
 * exceptions. */
#pragma once

#include "cpython/frames.h"
#include "cpython/interpreters.h"

typedef struct {
    bool has_gil; /* false in a free-threaded build that has not switched it on */
    bool is_locked;
    Address last_holder; /* a thread state */
    uint64_t switch_number;
    uint64_t waiting_hash; /* changes when a thread begins to wait for the GIL */
    bool is_collecting;
    Address gc_frame;
    uint64_t code_generation;
} InterpreterState;

/* Where the interpreter's GIL is: it may be another's. 0 when unreadable or not yet made. */
Address interpreter_find_gil(const Runtime *runtime, Memory *memory, Address interpreter);

bool interpreter_state_read(const Layout *layout, Memory *memory, Address interpreter, Address gil,
                            InterpreterState *state);

/* Whether a thread that sleeps on this futex is waiting for the GIL. */
bool gil_owns_futex(const Layout *layout, Address gil, Address futex);

typedef struct {
    ThreadEntry entry;
    StackTop top;
    Address cframe; /* 3.11 and 3.12: where `top.newest` is to be found */
    Address raised, exc_info;
    bool is_attached; /* known from 3.13 */
    bool wants_gil;   /* known from 3.15 */
} ThreadState;

/* `copy` holds thread_state_bytes(). */
ThreadState thread_state_decode(const Layout *layout, Address address, const void *copy);

/* Whether the two could belong to one thread that has not moved. */
bool thread_state_same(const ThreadState *left, const ThreadState *right);

/* Reads both copies, and finds the newest frame of each. */
bool thread_state_read(const Layout *layout, Prefetch *prefetch, Address address,
                       ThreadState states[2]);

bool thread_has_exception(const Runtime *runtime, Memory *memory, const ThreadState *state);
