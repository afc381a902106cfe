#include "analysis/stack_tree.h"

static uint32_t index_of(const StackTree *tree, StackId stack)
{
    return stack < tree->node_of.count ? tree->node_of.items[stack] : 0;
}

static void ensure_root(StackTree *tree)
{
    if (tree->nodes.count == 0)
        vec_push(&tree->nodes, (StackNode){0});
}

static uint32_t add_node(StackTree *tree, uint32_t parent, StackId stack, FunctionId function,
                         int32_t line)
{
    uint32_t index = (uint32_t)tree->nodes.count;
    uint32_t sibling = tree->nodes.items[parent].first_child;
    vec_push(&tree->nodes, (StackNode){.stack = stack,
                                       .function = function,
                                       .line = line,
                                       .parent = parent,
                                       .next_sibling = sibling});
    tree->nodes.items[parent].first_child = index;
    if (stack >= tree->node_of.count)
        vec_extend(&tree->node_of, (size_t)stack + 1024);
    tree->node_of.items[stack] = index;
    return index;
}

void stack_tree_add(StackTree *tree, const Symbols *symbols, StackId stack, const TimeSum *time)
{
    ensure_root(tree);
    uint32_t index;
    for (; !(index = index_of(tree, stack)) && stack; stack = symbols_stack(symbols, stack)->parent)
        vec_push(&tree->missing, stack);
    while (tree->missing.count) {
        stack = tree->missing.items[--tree->missing.count];
        const Frame *frame = symbols_frame(symbols, symbols_stack(symbols, stack)->frame);
        index = add_node(tree, index, stack, frame->function, frame->line);
    }
    time_sum_add(&tree->nodes.items[index].self, time);
}

void stack_tree_add_all(StackTree *tree, const Symbols *symbols, const StackTime *batch,
                        size_t count)
{
    ensure_root(tree);
    for (size_t at = 0; at < count; at++) {
        const TimeSum *self = &tree->nodes.items[index_of(tree, batch[at].stack)].self;
        __builtin_prefetch(self, 1);
        __builtin_prefetch(&self->count, 1);
    }
    for (size_t at = 0; at < count; at++)
        stack_tree_add(tree, symbols, batch[at].stack, &batch[at].time);
}

void stack_tree_sum(StackTree *tree)
{
    StackNode *nodes = tree->nodes.items;
    for (size_t at = 0; at < tree->nodes.count; at++)
        nodes[at].total = nodes[at].self;
    for (size_t at = tree->nodes.count; at-- > 1;)
        time_sum_add(&nodes[nodes[at].parent].total, &nodes[at].total);
}

int64_t stack_tree_merge(StackTree *tree, const StackTree *more)
{
    ensure_root(tree);
    int64_t used_change = 0;
    for (size_t at = 0; at < more->nodes.count; at++) {
        const StackNode *from = &more->nodes.items[at];
        uint32_t index = index_of(tree, from->stack);
        if (at && !index) {
            uint32_t parent = index_of(tree, more->nodes.items[from->parent].stack);
            index = add_node(tree, parent, from->stack, from->function, from->line);
        }
        StackNode *node = &tree->nodes.items[index];
        used_change -= node->total.count != 0;
        time_sum_add(&node->self, &from->self);
        time_sum_add(&node->total, &from->total);
        used_change += node->total.count != 0;
    }
    return used_change;
}

const StackNode *stack_tree_find(const StackTree *tree, StackId stack)
{
    uint32_t index = index_of(tree, stack);
    return tree->nodes.count && (index || !stack) ? &tree->nodes.items[index] : NULL;
}

TimeSum stack_tree_total(const StackTree *tree)
{
    return tree->nodes.count ? tree->nodes.items[0].total : (TimeSum){0};
}

void stack_tree_clear(StackTree *tree)
{
    for (size_t at = 1; at < tree->nodes.count; at++)
        tree->node_of.items[tree->nodes.items[at].stack] = 0;
    vec_done(&tree->nodes);
}

void stack_tree_done(StackTree *tree)
{
    vec_done(&tree->nodes);
    vec_done(&tree->node_of);
    vec_done(&tree->missing);
}

bool stack_walk_next(StackWalk *walk)
{
    if (walk->tree->nodes.count < 2)
        return false;
    const StackNode *nodes = walk->tree->nodes.items;
    const StackNode *node = walk->node ? walk->node : nodes;
    uint32_t next = walk->leaving ? node->next_sibling : node->first_child;
    if (next)
        walk->node = &nodes[next];
    else if (walk->leaving)
        walk->node = &nodes[node->parent];
    walk->leaving = !next;
    return walk->node != nodes;
}
