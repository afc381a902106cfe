/* The user's own code in a stack: where a request entered it, and which line answers for the time.
 *
 * Frameworks are known by where their code lives (model/origin.h), never by name. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "model/origin.h"

/* Of the frames above the event loop, or above the fork, that runs them. Each may be 0. */
typedef struct {
    /* The outermost own function that a framework, a thread or a loop called, but for middleware
     * and decorators. A plain script has none. */
    FunctionId entry;
    FrameId line; /* the innermost own frame */
    /* What `line` spends the time in: the call into the innermost package, or else into the
     * standard library; or a marker, such as <GC>. */
    FrameId callee;
    bool in_request; /* an installed package called `entry` */
    /* A guess, for a sleeper whose wait was not read: it waits for work, and holds nothing up. */
    bool looks_idle;
} OwnCode;

typedef struct {
    FrameId id;
    const Function *function;
    Origin origin;
} OwnCodeFrame;

/* Remembers its work. A zeroed one is empty; every call must pass the same symbols. */
typedef struct {
    MAP(uint64_t, OwnCode) of_stack;
    VEC(uint8_t) origin_of_file; /* by StringId; ORIGIN_NONE until it is known */
    VEC(OwnCodeFrame) frames;
} OwnCodeReader;

/* Ignores the first `skipped` frames, such as those beneath a task. */
OwnCode own_code_of(OwnCodeReader *reader, const Symbols *symbols, StackId stack, uint32_t skipped);

/* Whose code the leaf is. Code that a library compiled from a string is the library's. */
Origin own_code_origin(OwnCodeReader *reader, const Symbols *symbols, StackId stack);

void own_code_done(OwnCodeReader *reader);

/* Adds the name of a callee: "psycopg execute", or without `with_function` just "psycopg". */
void own_code_name_callee(const Symbols *symbols, FunctionId callee, bool with_function,
                          Buffer *out);
