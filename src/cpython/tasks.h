/* The census: every live task of every runtime, where it is suspended, and who awaits it. */
#pragma once

#include "cpython/runtimes/task_runtime.h"

enum {
    TASK_LIMIT = 200000, /* in one census */
    CHAIN_LIMIT = 2048,  /* frames of one task; a longer chain loses its middle */
};

typedef struct Tasks Tasks;

/* Borrows both. */
Tasks *tasks_new(Survey *survey, Symbols *symbols, size_t task_limit);
void tasks_free(Tasks *tasks); /* accepts NULL */

/* Whether any runtime has been imported. */
bool tasks_may_exist(const ModuleList *modules);

/* For the sampler's thread; they hold until tasks_free(). */
TaskHints *tasks_hints(Tasks *tasks);

/* Drops the ids that it holds. Later censuses are in `symbols`. */
void tasks_set_symbols(Tasks *tasks, Symbols *symbols);

/* Call survey_begin() first. The census is finished, and the caller's. What was degraded is added
 * to `losses`. */
Census *tasks_take_census(Tasks *tasks, Tick tick, Counters *losses);

/* The rest concern a task of the last census, by its index there. */

Address tasks_address(const Tasks *tasks, uint32_t index);

/* The same in two censuses if the task has not moved. */
uint64_t tasks_signature(const Tasks *tasks, uint32_t index);

/* What it waits for, where its frames do not say: `call` is NULL for the rest. */
TaskWait tasks_wait(const Tasks *tasks, uint32_t index);

/* Reads its frames again, outermost first. False when it has moved or ended since. A frame that is
 * not Python's has no address. */
bool tasks_read_frames(Tasks *tasks, uint32_t index, LiveFrames *frames);
