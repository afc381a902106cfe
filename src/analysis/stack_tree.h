/* Time by stack, as a tree of just the stacks that were added and their callers. */
#pragma once

#include "model/symbols.h"

/* Thread time and task time are separate measures, and are never summed. */
typedef enum {
    MEASURE_TIME,    /* of the threads' samples that the lens yields */
    MEASURE_CPU,     /* the part of that on a CPU: sort by it to keep idle threads down */
    MEASURE_WAITING, /* of waiting tasks; ASYNC_ALL only */
    MEASURE_COUNT
} Measure;

typedef struct {
    int64_t ns[MEASURE_COUNT];
    int64_t count; /* samples of either kind */
} TimeSum;

static inline void time_sum_add(TimeSum *sum, const TimeSum *more)
{
    for (int measure = 0; measure < MEASURE_COUNT; measure++)
        sum->ns[measure] += more->ns[measure];
    sum->count += more->count;
}

/* From 0 to 1; 0 when there is no whole. */
static inline double share_of(int64_t part, int64_t whole)
{
    return whole > 0 ? (double)MIN(part, whole) / (double)whole : 0;
}

typedef struct {
    StackId stack;
    FunctionId function;
    int32_t line;
    uint32_t parent, first_child, next_sibling; /* indexes; a parent's is lower; 0 ends a list */
    TimeSum self, total;
} StackNode;

/* A zeroed tree is empty. Otherwise node 0 is the empty stack, and its total is the whole. */
typedef struct {
    VEC(StackNode) nodes;
    VEC(uint32_t) node_of; /* by StackId; 0 when absent */
    VEC(StackId) missing;  /* scratch */
} StackTree;

/* Adds to one stack's `self`; the time may be negative. Call stack_tree_sum() after the last. */
void stack_tree_add(StackTree *tree, const Symbols *symbols, StackId stack, const TimeSum *time);
void stack_tree_sum(StackTree *tree);

typedef struct {
    StackId stack;
    TimeSum time;
} StackTime;

/* Likewise for a batch. In a large tree this is several times as fast: the waits for memory
 * overlap. */
void stack_tree_add_all(StackTree *tree, const Symbols *symbols, const StackTime *batch,
                        size_t count);

/* Adds a summed tree to a summed tree. Returns the change in how many nodes have samples. */
int64_t stack_tree_merge(StackTree *tree, const StackTree *more);

const StackNode *stack_tree_find(const StackTree *tree, StackId stack); /* NULL when absent */
TimeSum stack_tree_total(const StackTree *tree);
void stack_tree_clear(StackTree *tree);
void stack_tree_done(StackTree *tree);

/* Depth first, without recursion: yields every node but the root twice, entering and leaving.
 *
 *     for (StackWalk walk = {.tree = tree}; stack_walk_next(&walk);)
 */
typedef struct {
    const StackTree *tree;
    const StackNode *node;
    bool leaving;
} StackWalk;

bool stack_walk_next(StackWalk *walk); /* set `leaving` on entering a node to skip all of it */
