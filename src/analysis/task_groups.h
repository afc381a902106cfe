/* Which tasks are alike: those of one loop, coroutine and handler whose names differ only in
 * numbers. */
#pragma once

#include "base/map.h"
#include "model/census.h"
#include "model/own_code.h"

/* What a task's stack says of it. Each may be 0. */
typedef struct {
    FunctionId coroutine;
    /* The user's function that a library's coroutine, such as a server's, runs. */
    FunctionId handler;
    FrameId blamed; /* the line to name */
} TaskCode;

typedef struct MAP_KEY {
    ProcessKey process;
    ThreadId tid;
    FunctionId coroutine, handler;
    uint32_t name; /* a position in `names` */
} TaskGroup;

/* It only grows. A zeroed one is empty; every call must pass the same symbols. */
typedef struct {
    SET(TaskGroup) groups;
    SET(const char *) names; /* without their numbers */
    MAP(uint64_t, TaskCode) code_of_stack;
    OwnCodeReader own_code;
    Buffer scratch;
} TaskGroups;

/* The task's own frames follow the first `depth`. */
TaskCode task_groups_code(TaskGroups *groups, const Symbols *symbols, StackId stack,
                          uint32_t depth);

/* The position of a task's group in `groups`. */
uint32_t task_groups_number(TaskGroups *groups, ProcessKey process, ThreadId tid, TaskCode code,
                            const char *name);

const char *task_groups_name(const TaskGroups *groups, uint32_t number);
uint64_t task_groups_row_key(const TaskGroups *groups, uint32_t number); /* stable, for a table */
void task_groups_done(TaskGroups *groups);
