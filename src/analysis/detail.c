#include "analysis/detail.h"

#include "base/alloc.h"
#include "base/map.h"

typedef struct {
    uint32_t on_path; /* how many of its frames the walk is within */
    int64_t heaviest_call;
} RowState;

/* One list of rows while it is being counted. */
typedef struct {
    DetailRows *rows;
    MAP(uint64_t, RowState) states; /* in the order of the rows */
} RowList;

static void visit(RowList *list, uint64_t key, DetailRow row, const StackWalk *walk, bool is_own)
{
    uint32_t number = map_number(&list->states, key);
    if (number == list->rows->count)
        vec_push(list->rows, row);
    RowState *state = &list->states.items[number].value;
    DetailRow *sum = &list->rows->items[number];
    if (walk->leaving) {
        state->on_path--;
        return;
    }
    if (is_own)
        time_sum_add(&sum->self, &walk->node->self);
    if (state->on_path++ == 0)
        time_sum_add(&sum->total, &walk->node->total);
    if (walk->node->total.count > state->heaviest_call) {
        state->heaviest_call = walk->node->total.count;
        sum->line = row.line;
    }
}

static int compare_weights(const DetailRow *left, const DetailRow *right)
{
    int order = COMPARE(right->total.ns[MEASURE_TIME], left->total.ns[MEASURE_TIME]);
    return order ? order
                 : COMPARE(right->total.ns[MEASURE_WAITING], left->total.ns[MEASURE_WAITING]);
}

static int compare_heaviest(const void *left, const void *right)
{
    const DetailRow *first = left;
    const DetailRow *second = right;
    int order = compare_weights(first, second);
    return order ? order
                 : COMPARE(pair_key(first->function, first->frame),
                           pair_key(second->function, second->frame));
}

static int compare_lines(const void *left, const void *right)
{
    int order = COMPARE(((const DetailRow *)left)->line, ((const DetailRow *)right)->line);
    return order ? order : compare_heaviest(left, right);
}

static int32_t hottest_line(const DetailRows *lines)
{
    const DetailRow *hottest = NULL;
    for (size_t at = 0; at < lines->count; at++)
        if (lines->items[at].line != NO_LINE &&
            (!hottest || compare_weights(&lines->items[at], hottest) < 0))
            hottest = &lines->items[at];
    return hottest ? hottest->line : NO_LINE;
}

enum { WHOLE, LINES, OPCODES, CALLERS, CALLEES, LIST_COUNT };

static void visit_node(RowList *lists, const Symbols *symbols, const StackWalk *walk,
                       FunctionId function)
{
    const StackNode *node = walk->node;
    const StackNode *caller = &walk->tree->nodes.items[node->parent];
    if (node->parent && caller->function == function)
        visit(&lists[CALLEES], node->function,
              (DetailRow){.function = node->function, .line = caller->line}, walk,
              node->function == function);
    if (node->function != function)
        return;
    DetailRow row = {.function = function, .line = node->line};
    visit(&lists[WHOLE], 0, row, walk, true);
    visit(&lists[LINES], (uint64_t)node->line, row, walk, true);
    row.frame = symbols_stack(symbols, node->stack)->frame;
    if (symbols_frame(symbols, row.frame)->opcode || symbols_frame(symbols, row.frame)->callee)
        visit(&lists[OPCODES], row.frame, row, walk, true);
    if (node->parent)
        visit(&lists[CALLERS], caller->function,
              (DetailRow){.function = caller->function, .line = caller->line}, walk, true);
}

/* Which nodes are the function's, or lead to it. A pass in order is much cheaper than a walk. */
static bool *mark_paths(const StackTree *tree, FunctionId function)
{
    bool *leads = alloc_zeroed(tree->nodes.count, sizeof *leads);
    for (size_t at = tree->nodes.count; at-- > 1;) {
        const StackNode *node = &tree->nodes.items[at];
        if (leads[at] || (node->function == function && node->total.count))
            leads[at] = leads[node->parent] = true;
    }
    return leads;
}

void detail_update(Detail *detail, const Profile *profile, FunctionId function)
{
    detail->lines.count = detail->opcodes.count = detail->callers.count = detail->callees.count = 0;
    DetailRows whole = {0};
    RowList lists[LIST_COUNT] = {{.rows = &whole},
                                 {.rows = &detail->lines},
                                 {.rows = &detail->opcodes},
                                 {.rows = &detail->callers},
                                 {.rows = &detail->callees}};
    bool *leads = mark_paths(&profile->stacks, function);
    for (StackWalk walk = {.tree = &profile->stacks}; stack_walk_next(&walk);) {
        if (walk.node->total.count)
            visit_node(lists, profile->symbols, &walk, function);
        if (!leads[walk.node - profile->stacks.nodes.items]) {
            walk.leaving = true;
            if (walk.node->total.count)
                visit_node(lists, profile->symbols, &walk, function);
        }
    }
    free(leads);
    detail->self = whole.count ? whole.items[0].self : (TimeSum){0};
    detail->total = whole.count ? whole.items[0].total : (TimeSum){0};
    vec_sort(&detail->lines, compare_lines);
    vec_sort(&detail->opcodes, compare_lines);
    vec_sort(&detail->callers, compare_heaviest);
    vec_sort(&detail->callees, compare_heaviest);
    detail->hottest_line = hottest_line(&detail->lines);
    for (int list = 0; list < LIST_COUNT; list++)
        map_done(&lists[list].states);
    vec_done(&whole);
}

void detail_done(Detail *detail)
{
    vec_done(&detail->lines);
    vec_done(&detail->opcodes);
    vec_done(&detail->callers);
    vec_done(&detail->callees);
    *detail = (Detail){0};
}
