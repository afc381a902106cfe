/* The await tree at the end of a window, with like siblings folded, and each event loop's load.
 *
 * Tasks are alike when they have the same coroutine and loop, and the same name but for its
 * numbers. A task with several waiters is under one of them. In a mode other than wall, only
 * the running time in that state counts, and there is no waiting time. Ids are in the
 * snapshot's symbols. See window.h for its use. */
#pragma once

#include "analysis/stack_tree.h"
#include "analysis/window.h"

typedef struct {
    int32_t pid;
    ThreadId tid;
    const char *thread_name;
    int64_t loop_ns;     /* how long the thread ran a loop */
    int64_t busy_ns;     /* of that, in tasks and callbacks */
    int64_t callback_ns; /* of that, in no task */
    uint32_t task_count;
} LoopRow;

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
    int32_t pid;
    ThreadId tid; /* of its loop; 0 when unknown */
    TaskId task;  /* when it is one task */
    FunctionId coroutine;
    StackId stack;         /* where most of its members wait; when unlisted, where one ran */
    FrameId waits_at;      /* the line of that stack to show, or 0 */
    uint32_t waiter_count; /* the most that a member has */
    /* Summed over the members, within the window, without their children. Never add the two. */
    int64_t running_ns, waiting_ns;
    double loop_share; /* running_ns, of its loop's time */
    int64_t age_ns;    /* at least this: since a census first saw the oldest member */
} TaskRow;

typedef struct TaskSums TaskSums;

typedef struct {
    VEC(TaskRow) rows;  /* each before its children; siblings busiest first, then most numerous */
    VEC(LoopRow) loops; /* by process and thread */
    uint32_t task_count;
    int64_t census_age_ns; /* of the oldest census shown, at the window's end; negative: none */
    bool partial;          /* a census left tasks out */
    TaskSums *sums;
} TaskTree;

void task_tree_update(TaskTree *tree, const Snapshot *snapshot, const LensOptions *options);

/* Only `loops`, `task_count`, `census_age_ns` and `partial`: cheap enough for the header. The rows
 * are then not to be read. */
void task_tree_update_loops(TaskTree *tree, const Snapshot *snapshot, const LensOptions *options);

/* Unfolds or folds the group with that key, from the next update on. */
void task_tree_toggle(TaskTree *tree, uint64_t key);
void task_tree_done(TaskTree *tree);
