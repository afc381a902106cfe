/* How the formats for outside viewers name frames and tasks. */
#pragma once

#include "base/map.h"
#include "export/format.h"

/* A function's name, with "<task> " before a task's. It holds until `scratch` next changes. */
const char *frame_names_function(const Symbols *symbols, const Function *function, Buffer *scratch);

typedef struct MAP_KEY {
    ProcessKey process;
    TaskId task;
} ProcessTask;

enum { UNFOLDED_TASK_LIMIT = 1000 };

/* Whether the run has more than UNFOLDED_TASK_LIMIT tasks, so that a summary of it should merge
 * like ones. It rewinds the source afterwards. */
bool frame_names_fold_tasks(const Export *export);
