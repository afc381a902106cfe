/* Which tasks are alike: those of one loop and coroutine whose names differ only in numbers. */
#pragma once

#include "base/map.h"
#include "model/census.h"

/* Remembers its work. Set `symbols` in a zeroed one. */
typedef struct {
    const Symbols *symbols;
    Map coroutines;
    Buffer name; /* of the last task given to likeness_key(), without its numbers */
} Likeness;

/* The function of the frame that follows the first `depth`; 0 when there is none. */
FunctionId likeness_coroutine(Likeness *likeness, StackId stack, uint32_t depth);
uint64_t likeness_key(Likeness *likeness, ThreadId loop, FunctionId coroutine, const char *name);

/* Both of these for a task of a census. */
uint64_t likeness_of_task(Likeness *likeness, const Census *census, const Task *task);
void likeness_done(Likeness *likeness);
