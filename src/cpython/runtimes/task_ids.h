/* The ids of asyncio's tasks, which the sampler and the census must agree on.
 *
 * A task has no serial number, and its address is soon reused, often along with its coroutine's.
 * So another name is taken for another task, unless it looks like the work of set_name(): the same
 * coroutine runs the same code, and the name is not a default one. The old name with new numbers
 * needs more: that the program is known to rename (cpython/runtimes/renames.h). */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/buffer.h"
#include "base/map.h"
#include "model/sample.h"
#include "target/memory.h"

typedef struct {
    Address task, coroutine, code;
    const char *name;
} TaskSighting;

typedef struct {
    TaskId id, sighted_id; /* the latter from its newest name */
    Address coroutine, code;
    uint64_t stem; /* a hash of that name without its numbers */
    bool is_recent;
    bool is_confirmed; /* by a second sighting: one alone may be torn between two tasks */
    bool renames_itself;
} KnownTask;

typedef struct {
    pthread_mutex_t lock;
    MAP(Address, KnownTask) known;
    size_t next; /* in `known`: a census mostly meets them in the order in which they were added */
    atomic_bool has_renamer; /* some task renames others */
} TaskIds;

void task_ids_init(TaskIds *ids);
void task_ids_done(TaskIds *ids);

/* Without `may_wait` it never blocks, and may then give a renamed task a second id. `ids` is
 * NULL for a sighting that is not to be trusted. */
TaskId task_ids_get(TaskIds *ids, const TaskSighting *sighting, bool may_wait);

/* Notes that the task that was last sighted at this address can call set_name() again. */
void task_ids_expect_renames(TaskIds *ids, Address task);

/* The task that was last sighted with this coroutine, or 0. It never blocks, but looks at all. */
Address task_ids_find_owner(TaskIds *ids, Address coroutine);

/* Forgets the tasks that were not sighted since the last call. */
void task_ids_expire(TaskIds *ids);
