/* The addresses of all of asyncio's tasks, from containers that change as they are read. */
#pragma once

#include "cpython/runtimes/task_runtime.h"

/* Appends the addresses, some perhaps of tasks that are done.
 * False when some may be missing: a container would not hold still, or has more than `limit`. */
bool task_list_read(TaskReader *reader, size_t limit, Addresses *tasks);
