/* The call tree of a profile, from the roots down or from the leaves up.
 *
 * Nodes are made when they are asked for, so a view pays for what it shows. Nothing recurses.
 * A zeroed tree is empty. */
#pragma once

#include "analysis/profile.h"

typedef enum {
    ORDER_HEAVIEST, /* by the shape's measure, then by time, then by waiting time */
    ORDER_BY_NAME,  /* whatever the weights, so a flame graph's frames keep their places */
} CallOrder;

typedef struct {
    bool inverted; /* the root's children are the leaves, and a node's children its callers */
    bool by_line;
    CallOrder order;
    Measure measure;
} CallShape;

enum { CALL_ROOT = 0 }; /* it has no function, and its total is the profile's */

typedef struct {
    uint64_t key; /* of the names on its path: the same at every refresh, and under any lens */
    FunctionId function;
    int32_t line;    /* NO_LINE when by function */
    uint32_t parent; /* an index */
    uint32_t depth;  /* 0 for the root */
    /* `self` is what no child has, except that inverted it is the leaf's, at depth 1. */
    TimeSum self, total;
    bool has_children;

    bool expanded;
    uint32_t first_child, child_count, first_member, member_count;
} CallNode;

typedef struct {
    uint32_t at, origin; /* stack nodes: where the path has got to, and whose time it carries */
} CallMember;

typedef VEC(CallMember) CallMembers;

typedef struct {
    VEC(CallNode) nodes; /* they move when call_tree_children() is called: keep indexes */
    const Profile *profile;
    CallShape shape;
    CallMembers members;
} CallTree;

/* Leaves just the root. Call it after every update of the profile, which it borrows. */
void call_tree_reset(CallTree *tree, const Profile *profile, CallShape shape);
void call_tree_done(CallTree *tree);

/* How many children a node has. They are consecutive nodes, in order, from `*first`. */
uint32_t call_tree_children(CallTree *tree, uint32_t node, uint32_t *first);
