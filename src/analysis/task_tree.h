/* The await tree at the end of a window, with like siblings folded.
 *
 * A task with several waiters is under one of them. In a mode other than wall, only the running
 * time in that state counts, and there is no waiting time. Ids are in the snapshot's symbols. */
#pragma once

#include "analysis/growth.h"
#include "analysis/loops.h"
#include "analysis/task_times.h"

typedef struct {
    uint64_t key; /* stable */
    uint32_t depth;
    const char *name; /* without its numbers when it stands for several */
    uint32_t count;
    bool can_unfold; /* a group */
    bool unfolded;   /* its members follow it, one level deeper, each with its own children */
    /* Seen running in the window, but not in the census: too short-lived, or ended. Such rows come
     * last, at depth 0, and `count` is how many were seen. They have no waiting time or age. */
    bool unlisted;
    bool running, deadlocked, degraded; /* any member, at the census */
    bool growing;                       /* the number of such tasks has only risen of late */
    ProcessKey process;
    ThreadId tid;                  /* of its loop; 0 when unknown */
    TaskId task;                   /* when it is one task */
    FunctionId coroutine, handler; /* as in a TaskCode */
    StackId stack;         /* where most of its members wait; when unlisted, where most time went */
    FrameId waits_at;      /* the line of that stack to show, or 0 */
    uint32_t waiter_count; /* the most that a member has */
    /* Summed over the members, within the window, without their children. Never add the two. */
    int64_t running_ns, waiting_ns;
    double loop_share; /* running_ns, of its loop's time */
    int64_t age_ns;    /* at least this: since a census first saw the oldest member */
} TaskRow;

/* A zeroed one is empty. */
typedef struct {
    VEC(TaskRow) rows; /* each before its children; siblings busiest first, then most numerous */

    SET(uint64_t) unfolded; /* rows' keys */
    Symbols *symbols;       /* an owned reference: that of the next two */
    TaskGroups groups;
    TaskGrowth growth;
} TaskTree;

/* From two statistics of one snapshot and window. The rows hold for as long as those do. */
void task_tree_update(TaskTree *tree, const Loops *loops, const TaskTimes *times);

/* Unfolds or folds the group with that key, from the next update on. */
void task_tree_toggle(TaskTree *tree, uint64_t key);
void task_tree_done(TaskTree *tree);
