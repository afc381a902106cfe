/* Which threads and tasks of a dump are alike, and the order in which to print them. */
#pragma once

#include "cli/dump/dump.h"

/* Threads or tasks with the same stack, states, locals and sort of wait. In a tree they are also
 * siblings, and await tasks that are alike. */
typedef struct {
    VEC(uint32_t) members; /* indexes of threads or of tasks */
    uint32_t depth;        /* in the tree, in which the first member stands for all */
    WaitRank rank;
    bool waits_differ, parents_differ;
} Fold;

typedef VEC(Fold) Folds;

/* The stuck come first and the idle last. Unless `async` is ASYNC_OFF, tasks form a tree, and each
 * is followed by those that it awaits. */
Folds fold_threads(const Dump *dump, const ProcessDump *process);
Folds fold_tasks(const Dump *dump, const ProcessDump *process, AsyncMode async);
void folds_done(Folds *folds);
