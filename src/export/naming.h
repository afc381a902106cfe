/* How the formats for outside viewers name frames and tasks. */
#pragma once

#include "export/format.h"

/* A function's name, with "<task> " before a task's. It holds until `scratch` next changes. */
const char *naming_function(const Symbols *symbols, const Function *function, Buffer *scratch);

enum { NAMING_TASKS_APART = 1000 };

/* Whether the run has more than NAMING_TASKS_APART tasks, so that a summary of it should merge
 * like ones. It rewinds the source afterwards. */
bool naming_folds_tasks(const Export *export);
