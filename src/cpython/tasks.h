/* The census: every pending task, where it is suspended, and who awaits it. */
#pragma once

#include "cpython/loops.h"

enum {
    TASK_LIMIT = 200000, /* in one census */
    CHAIN_LIMIT = 2048,  /* frames of one task; a longer chain loses its middle */
};

typedef struct Tasks Tasks;

/* Borrows all three. */
Tasks *tasks_new(Survey *survey, Loops *loops, Symbols *symbols, size_t task_limit);
void tasks_free(Tasks *tasks); /* accepts NULL */

/* Call survey_begin() and loops_update() first. The census is finished, and the caller's. What was
 * degraded is counted in the survey's feed. */
Census *tasks_take_census(Tasks *tasks, Tick tick);
