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
} InterpreterState;

/* Where the interpreter's GIL is: it may be another's. 0 when unreadable or not yet made. */
Address interpreter_find_gil(const Runtime *runtime, Memory *memory, Address interpreter);

bool interpreter_state_read(const Layout *layout, Memory *memory, Address interpreter, Address gil,
                            InterpreterState *state);

bool interpreter_names_gc_frame(const Layout *layout);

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

/* Whether `wants_gil` is known, and that member alone as it is now. */
bool thread_says_wants_gil(const Layout *layout);
bool thread_read_wants_gil(const Layout *layout, Memory *memory, Address address);

/* Where one word of the thread state shows most changes of its stack's depth, and that word. */
Address thread_top_address(const Layout *layout, const ThreadState *state);
uint64_t thread_top_word(const Layout *layout, const ThreadState *state);

/* An address on the C stack of the innermost call of the eval loop; 0 where none is known. */
Address thread_c_stack_address(const ThreadState *state, const FrameChain *chain);

/* Whether the C function, named as callee_read() does, runs code in another interpreter on that
 * one's own thread state. Before 3.11 nothing else shows which thread has borrowed it. */
bool thread_state_is_borrowed_by(const char *callee);

/* The way from a thread state down its frames, for a reader that knows no Python. */
typedef struct {
    Address start; /* of a pointer */
    /* From where it points to a pointer to the newest frame; -1 if it is that. */
    int32_t hop_offset;
    uint32_t link_offset; /* in a frame, of the pointer to its caller */
    uint32_t frame_bytes; /* what we read of each */
} FrameLinks;

FrameLinks thread_frame_links(const Layout *layout, Address address);

/* Reads both copies, and finds the newest frame of each. */
bool thread_state_read(const Layout *layout, Prefetch *prefetch, Address address,
                       ThreadState states[2]);

bool thread_has_exception(const Runtime *runtime, Memory *memory, const ThreadState *state);
