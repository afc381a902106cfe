/* Each interpreter's `threading` and task runtimes, found when they are imported. */
#pragma once

#include "cpython/interpreters.h"
#include "cpython/objects.h"

/* An address is 0 until its module is imported. */
typedef struct {
    InterpreterEntry interpreter;
    Address all;    /* sys.modules */
    uint64_t stamp; /* of that, when these were looked up */
    Address threading;
    Address active_threads; /* threading._active */
    Address weak_tasks;     /* a set of weak references; from 3.14, to Python's tasks alone */
    Address eager_tasks;    /* a set, from 3.12 */
    Address current_tasks;  /* a dict by loop */
    Address greenlet_type, greenlet_version;
    Address trio;
    Address trio_context; /* a threading.local */
} Modules;

typedef struct {
    VEC(Modules) of; /* the main interpreter's come last */
    InterpreterList interpreters;
} ModuleList;

/* Costs a few reads while nothing is imported. `direct` is read first, and `objects` only for
 * what has changed. What cannot be read stays as it was, and is tried again at the next call. */
void modules_update(ModuleList *list, const Runtime *runtime, Memory *direct, Objects *objects);
void modules_done(ModuleList *list);
