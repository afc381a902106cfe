/* Each interpreter's `threading` and `asyncio`, found when they are imported. */
#pragma once

#include "cpython/interpreters.h"
#include "cpython/objects.h"

/* An address is 0 until its module is imported. */
typedef struct {
    InterpreterEntry interpreter;
    uint64_t stamp;         /* of sys.modules, when these were looked up */
    Address active_threads; /* threading._active */
    Address weak_tasks;     /* a set of weak references; from 3.14, to Python's tasks alone */
    Address eager_tasks;    /* a set, from 3.12 */
    Address current_tasks;  /* a dict by loop */
} Modules;

typedef struct {
    VEC(Modules) of; /* the main interpreter's come last */
    InterpreterList interpreters;
} ModuleList;

/* Costs a few reads while nothing is imported. `direct` is read first, and `objects` only for
 * what has changed. What cannot be read stays as it was, and is tried again at the next call. */
void modules_update(ModuleList *list, const Runtime *runtime, Memory *direct, Objects *objects);
void modules_done(ModuleList *list);

bool modules_have_asyncio(const ModuleList *list);
