/* Whether a coroutine's code can give a task a second name.
 *
 * A task that goes from "job-1" to "job-2" looks just like one job that follows another at the same
 * addresses. Only the program can tell which it is: in the first, it calls set_name() again. */
#pragma once

#include "cpython/code.h"
#include "cpython/objects.h"

typedef enum { RENAMES_NONE, RENAMES_ITSELF, RENAMES_OTHERS } Renaming;

enum { RECENT_PLAIN_CODES = 64 };

typedef struct MAP_KEY {
    Address code;
    FunctionId function;
} CodeKey;

/* A zeroed one is ready. */
typedef struct {
    MAP(CodeKey, Renaming) known;
    Address plain[RECENT_PLAIN_CODES]; /* met in this census, and known to rename nothing */
    InstructionSet instructions;
} Renames;

/* It reads the code once, and leaves `objects->failed` as it was. */
Renaming renaming_of(Renames *renames, Objects *objects, const LiveFrame *frame);
void renames_begin_census(Renames *renames);
void renames_done(Renames *renames);
