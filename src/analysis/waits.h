/* Where threads and tasks waited over a window, by what they waited for and the calling line. The
 * mode is ignored. */
#pragma once

#include "analysis/statistic.h"
#include "base/map.h"

/* Task time is never added to thread time, and waiting for work to neither. */
typedef enum { WAITS_OF_THREADS, WAITS_OF_TASKS, WAITS_FOR_WORK, WAIT_GROUP_COUNT } WaitGroup;

/* Like workers share their rows. */
typedef struct MAP_KEY {
    uint16_t group, kind;
    StringId call, on;
    FunctionId function;
    int32_t line;
} WaitRowKey;

typedef struct {
    int64_t time_ns;
    uint32_t waiting_now; /* at the window's end */
    bool is_stuck;        /* some of those are */
    bool is_of_several;   /* objects that have no names */
    /* Of the part with the most time. */
    WaitId wait;
    StackId stack;
    int64_t part_ns;
    FrameId held_at; /* where the holder most often took it, or 0 */
    int64_t held_ns;
} WaitRow;

typedef struct MAP_KEY {
    ProcessKey process;
    WaitId wait;
    StackId stack;
    uint32_t task_depth;
    bool is_task;
} WaitPart;

typedef struct {
    Window window;
    MAP(WaitRowKey, WaitRow) rows;
    int64_t group_ns[WAIT_GROUP_COUNT];
    int64_t thread_ns, task_ns; /* all but waiting for work: what shares are of */

    MAP(WaitPart, int64_t) parts;
} WaitTable;

extern const StatisticType WAITS_STATISTIC;

/* The line to name for a wait: the user's, where there is one. */
FrameId wait_part_line(const Symbols *symbols, const WaitPart *part);

/* A thread or task that waits at the end of a window. Pointers hold as long as the snapshot. */
typedef struct {
    WaitPart part;
    uint64_t id;
    ThreadId tid; /* for a task, its loop's */
    const char *name;
    int64_t waited_ns; /* proved */
    uint32_t index;    /* among the threads of `ticked`, or the tasks of the census */
} Waiting;

typedef VEC(Waiting) WaitingList;

/* Replaces the list with the process's threads that have a wait, then such tasks. */
void waiting_list(const ProcessEnd *end, WaitingList *list);
void waiting_list_threads(const ProcessEnd *end, WaitingList *list); /* the threads alone */
