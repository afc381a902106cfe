/* A thread's native frames, each in its place among the calls of the eval loop. */
#pragma once

#include "native/code_map.h"

/* One call of the eval loop, as the thread's Python frames tell of it. */
typedef struct {
    Address entry; /* something that it keeps on the C stack; 0 where the interpreter has nothing */
    Address frame; /* the newest Python frame that it runs */
} EvalCall;

typedef struct {
    Binary *binary;         /* NULL stands for frames that could not be unwound */
    uint32_t offset;        /* within the instruction that runs, or that made the call */
    uint32_t calls_beneath; /* so many of the EvalCalls are older than it */
} NativeFrame;

typedef VEC(NativeFrame) NativeFrames;

typedef struct Unwinder Unwinder;

/* As code_map_new(). One unwinder serves one thread. */
Unwinder *unwinder_new(Binaries *binaries, const Process *process, Memory *memory,
                       Address interpreter);
void unwinder_free(Unwinder *unwinder); /* accepts NULL */

/* An address beyond the frames of the last unwind, if that reached the root; or 0. */
Address unwinder_stack_end(const Unwinder *unwinder);

/* It rises with each unwind that meets code for the first time. */
uint64_t unwinder_openings(const Unwinder *unwinder);

/* Whether a library that it had met has since been unloaded. */
bool unwinder_has_seen_unloading(const Unwinder *unwinder);

/* Calls and frames are root first. The eval loop's own frames are left out, and so is a frame whose
 * place is not certain. `memory`, which may be a copy of the same instant, tells which libraries
 * are loaded. Returns whether nothing is missing. */
bool unwinder_unwind(Unwinder *unwinder, const NativeState *state, Memory *memory,
                     const EvalCall *calls, size_t call_count, NativeFrames *frames);
