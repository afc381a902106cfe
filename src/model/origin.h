/* Whose code a file is, and which line of a stack to name to the user. */
#pragma once

#include "model/symbols.h"

typedef enum {
    ORIGIN_NONE, /* a marker, or native code */
    ORIGIN_USER,
    ORIGIN_PACKAGE, /* installed */
    ORIGIN_STDLIB,
} Origin;

/* Adds to what counts as the user's: a folder or file, or an installed package by its dotted name.
 * It holds for the whole program, so call it before any thread starts. */
void origin_add_own(const char *path_or_package);

/* One that was added and that no file has matched so far, as it was given; or NULL. */
const char *origin_unmatched_own(void);

Origin origin_of_file(const char *file);
Origin origin_of(const Symbols *symbols, FunctionId function);

/* A part of a file's name. */
typedef struct {
    const char *name;
    size_t length;
} Package;

/* The top-level package or module of a library's file: "psycopg", "json". */
Package origin_package(const char *file);

const char *origin_short_name(const Symbols *symbols, const Function *function); /* no class */

typedef struct {
    const char *file, *function; /* the end of its path, and its short name */
} StdlibFunction;

/* The list ends with a zeroed item. */
bool origin_is_one_of(const Symbols *symbols, const Function *function, const StdlibFunction *list);

/* Whether it runs an event loop or a forked process, so that its callers explain nothing. */
bool origin_starts_work(const Symbols *symbols, const Function *function);

/* The innermost frame of the user's own code; failing that of a package; failing that the leaf.
 * It never looks beneath a frame that starts work. 0 when the stack has no Python frame. */
FrameId origin_blame(const Symbols *symbols, StackId stack);

/* Likewise, among the frames above the first `skipped`: a task's depth keeps it within the task,
 * also under a loop that has no Python frames. */
FrameId origin_blame_above(const Symbols *symbols, StackId stack, uint32_t skipped);

/* Likewise, where a line answers only for library calls that stay within a few files:
 * `json.dumps(x)` does, and the line that starts a framework does not. */
FrameId origin_blame_closely(const Symbols *symbols, StackId stack, uint32_t skipped);

/* The C function that the stack ends in, whether it is a native frame or was proved to be the
 * callee of the last Python frame; or 0. */
StringId origin_c_function(const Symbols *symbols, StackId stack);
