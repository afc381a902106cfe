#include "analysis/call_tree.h"

#include <string.h>

#include "base/alloc.h"
#include "base/map.h"

/* A node stands for its members: the stack nodes whose paths read the same so far. */

static const StackNode *stack_nodes(const CallTree *tree)
{
    return tree->profile->stacks.nodes.items;
}

void call_tree_reset(CallTree *tree, const Profile *profile, CallShape shape)
{
    tree->profile = profile;
    tree->shape = shape;
    tree->nodes.count = tree->members.count = 0;
    const StackNode *root = stack_tree_find(&profile->stacks, 0);
    CallNode node = {.total = profile->total, .member_count = 1};
    if (root) {
        node.self = root->self;
        node.has_children = root->total.count > root->self.count;
    }
    vec_push(&tree->members, (CallMember){0});
    vec_push(&tree->nodes, node);
}

void call_tree_done(CallTree *tree)
{
    vec_done(&tree->nodes);
    vec_done(&tree->members);
}

/* The members of all the node's children. */
static CallMembers next_members(const CallTree *tree, const CallNode *node)
{
    const StackNode *stacks = stack_nodes(tree);
    CallMembers next = {0};
    if (tree->shape.inverted && node->depth == 0) {
        for (uint32_t leaf = 1; leaf < tree->profile->stacks.nodes.count; leaf++)
            if (stacks[leaf].self.count)
                vec_push(&next, (CallMember){leaf, leaf});
        return next;
    }
    for (uint32_t at = 0; at < node->member_count; at++) {
        CallMember member = tree->members.items[node->first_member + at];
        if (tree->shape.inverted) {
            if (stacks[member.at].parent)
                vec_push(&next, (CallMember){stacks[member.at].parent, member.origin});
            continue;
        }
        for (uint32_t call = stacks[member.at].first_child; call; call = stacks[call].next_sibling)
            if (stacks[call].total.count)
                vec_push(&next, (CallMember){call, call});
    }
    return next;
}

static uint64_t hash_text(uint64_t seed, const char *text)
{
    return hash_bytes(seed, text, strlen(text));
}

static void add_child(CallTree *tree, uint32_t parent, FunctionId id, int32_t line)
{
    const Symbols *symbols = tree->profile->symbols;
    const Function *function = symbols_function(symbols, id);
    uint64_t key = hash_word(tree->nodes.items[parent].key,
                             pair_key((uint32_t)function->first_line, (uint32_t)line));
    key = hash_text(hash_word(key, function->kind), symbols_string(symbols, function->name));
    key = hash_text(key, symbols_string(symbols, function->file));
    uint32_t depth = tree->nodes.items[parent].depth + 1;
    vec_push(
        &tree->nodes,
        (CallNode){.key = key, .function = id, .line = line, .parent = parent, .depth = depth});
}

static void count_member(const CallTree *tree, CallNode *child, CallMember member)
{
    const StackNode *origin = &stack_nodes(tree)[member.origin];
    bool inverted = tree->shape.inverted;
    time_sum_add(&child->total, inverted ? &origin->self : &origin->total);
    if (member.at == member.origin)
        time_sum_add(&child->self, &origin->self);
    child->has_children |= inverted ? stack_nodes(tree)[member.at].parent != 0
                                    : origin->total.count > origin->self.count;
    child->member_count++;
}

/* Makes the children, and says which of them each member belongs to. */
static void group_members(CallTree *tree, uint32_t parent, const CallMembers *members,
                          uint32_t *child_of)
{
    SET(uint64_t) children = {0};
    uint32_t first = (uint32_t)tree->nodes.count;
    for (size_t at = 0; at < members->count; at++) {
        const StackNode *stack = &stack_nodes(tree)[members->items[at].at];
        int32_t line = tree->shape.by_line ? stack->line : NO_LINE;
        child_of[at] = first + map_number(&children, pair_key(stack->function, (uint32_t)line));
        if (child_of[at] == tree->nodes.count)
            add_child(tree, parent, stack->function, line);
        count_member(tree, &tree->nodes.items[child_of[at]], members->items[at]);
    }
    map_done(&children);
}

static int compare_names(const Symbols *symbols, const CallNode *left, const CallNode *right)
{
    const Function *first = symbols_function(symbols, left->function);
    const Function *second = symbols_function(symbols, right->function);
    int order = strcmp(symbols_string(symbols, first->name), symbols_string(symbols, second->name));
    if (!order)
        order = COMPARE(left->line, right->line);
    return order ? order : COMPARE(left->key, right->key);
}

static int compare_children(const void *left, const void *right, void *context)
{
    const CallTree *tree = context;
    const Measure measures[] = {tree->shape.measure, MEASURE_TIME, MEASURE_WAITING};
    for (size_t at = 0; tree->shape.order == ORDER_HEAVIEST && at < COUNT_OF(measures); at++) {
        int order = COMPARE(((const CallNode *)right)->total.ns[measures[at]],
                            ((const CallNode *)left)->total.ns[measures[at]]);
        if (order)
            return order;
    }
    return compare_names(tree->profile->symbols, left, right);
}

static void expand(CallTree *tree, uint32_t parent)
{
    CallNode node = tree->nodes.items[parent];
    CallMembers members = next_members(tree, &node);
    uint32_t *child_of = alloc_zeroed(members.count, sizeof *child_of);
    size_t first = tree->nodes.count;
    group_members(tree, parent, &members, child_of);

    /* The parent has no more use for its members, so deep paths need no more room than wide. */
    size_t place = node.first_member;
    if (members.count > node.member_count) {
        place = tree->members.count;
        vec_extend(&tree->members, place + members.count);
    }
    CallNode *nodes = tree->nodes.items;
    for (size_t child = first; child < tree->nodes.count; child++) {
        place += nodes[child].member_count;
        nodes[child].first_member = (uint32_t)place;
    }
    for (size_t at = 0; at < members.count; at++)
        tree->members.items[--nodes[child_of[at]].first_member] = members.items[at];

    qsort_r(&nodes[first], tree->nodes.count - first, sizeof *nodes, compare_children, tree);
    nodes[parent].expanded = true;
    nodes[parent].first_child = (uint32_t)first;
    nodes[parent].child_count = (uint32_t)(tree->nodes.count - first);
    free(child_of);
    vec_done(&members);
}

uint32_t call_tree_children(CallTree *tree, uint32_t node, uint32_t *first)
{
    if (tree->nodes.items[node].has_children && !tree->nodes.items[node].expanded)
        expand(tree, node);
    *first = tree->nodes.items[node].first_child;
    return tree->nodes.items[node].child_count;
}
