/* The addresses of all tasks, from containers that change as they are read. */
#pragma once

#include "cpython/loops.h"

/* Replaces the list's contents with the addresses in order, some perhaps of tasks that are done.
 * False when some may be missing: a container would not hold still, or has more than `limit`. */
bool task_list_read(Survey *survey, const Loops *loops, size_t limit, Addresses *tasks);
