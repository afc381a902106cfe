#include "analysis/functions.h"

#include <math.h>

#include "base/alloc.h"

#define SMALLEST_TREND 0.02 /* of the whole */
#define TREND_SIGMAS 3

typedef struct {
    FunctionRow row;
    int64_t recent_ns;
} Sum;

struct FunctionSums {
    const Profile *profile;
    uint64_t serial;
    bool by_line;
    MAP(uint64_t, Sum) sums;          /* by the row's key */
    MAP(uint64_t, int64_t) callee_ns; /* by a position in `sums` and a callee */
};

/* The caller of an unreadable frame is known, and says more than one row for them all would. */
static uint32_t sum_of(FunctionSums *sums, const StackTree *tree, size_t index)
{
    const StackNode *node = &tree->nodes.items[index];
    bool is_unread =
        node->parent &&
        symbols_function(sums->profile->symbols, node->function)->kind == FRAME_UNREADABLE;
    if (is_unread)
        node = &tree->nodes.items[node->parent];
    int32_t line = sums->by_line || is_unread ? node->line : NO_LINE;
    uint64_t key = pair_key(node->function | (uint32_t)is_unread << 31, (uint32_t)line);
    uint32_t number = map_number(&sums->sums, key);
    FunctionRow *row = &sums->sums.items[number].value.row;
    row->key = key;
    row->function = node->function;
    row->line = line;
    row->is_unread = is_unread;
    return number;
}

/* A stack node, cut down to what a walk needs. A walk jumps about, and over the nodes themselves it
 * would spend nearly all its time waiting for memory. */
typedef struct {
    uint32_t sum, parent, first_child, next_sibling;
} Link;

/* Which nodes have a caller with the same sum. The caller frees it. */
static bool *find_recursions(const FunctionSums *sums, const Link *links, size_t count)
{
    bool *recurses = alloc_zeroed(count, sizeof *recurses);
    uint32_t *on_path = alloc_zeroed(sums->sums.count, sizeof *on_path);
    for (uint32_t at = links[0].first_child; at;) {
        recurses[at] = on_path[links[at].sum]++ > 0;
        uint32_t next = links[at].first_child;
        for (; at && !next; at = links[at].parent) {
            on_path[links[at].sum]--;
            next = links[at].next_sibling;
        }
        at = next;
    }
    free(on_path);
    return recurses;
}

static void add_tree(FunctionSums *sums, const StackTree *tree)
{
    const StackNode *nodes = tree->nodes.items;
    size_t count = tree->nodes.count;
    if (count < 2)
        return;
    Link *links = alloc_resize(NULL, count, sizeof *links);
    for (size_t at = 0; at < count; at++)
        links[at] = (Link){at ? sum_of(sums, tree, at) : 0, nodes[at].parent, nodes[at].first_child,
                           nodes[at].next_sibling};
    bool *recurses = find_recursions(sums, links, count);
    for (size_t at = 1; at < count; at++) {
        FunctionRow *row = &sums->sums.items[links[at].sum].value.row;
        time_sum_add(&row->self, &nodes[at].self);
        const Symbols *symbols = sums->profile->symbols;
        StringId callee =
            nodes[at].self.count
                ? symbols_frame(symbols, symbols_stack(symbols, nodes[at].stack)->frame)->callee
                : 0;
        if (callee)
            *map_slot(&sums->callee_ns, pair_key(links[at].sum, callee)) +=
                nodes[at].self.ns[MEASURE_TIME];
        if (!recurses[at])
            time_sum_add(&row->total, &nodes[at].total);
    }
    free(recurses);
    free(links);
}

static Trend trend_of(const Sum *sum, const TimeSum *whole, const TimeSum *recent)
{
    int64_t recent_ns = recent->ns[MEASURE_TIME];
    int64_t before_ns = whole->ns[MEASURE_TIME] - recent_ns;
    if (recent_ns <= 0 || before_ns <= 0)
        return TREND_STEADY;
    int64_t self_ns = sum->row.self.ns[MEASURE_TIME];
    double rise =
        share_of(sum->recent_ns, recent_ns) - share_of(self_ns - sum->recent_ns, before_ns);
    if (fabs(rise) < SMALLEST_TREND)
        return TREND_STEADY;
    /* The variance of the difference between two sampled proportions. */
    double share = share_of(self_ns, whole->ns[MEASURE_TIME]);
    double variance =
        share * (1 - share) / (double)recent->count * (1 + (double)recent_ns / (double)before_ns);
    if (rise * rise < TREND_SIGMAS * TREND_SIGMAS * variance)
        return TREND_STEADY;
    return rise > 0 ? TREND_RISING : TREND_FALLING;
}

static void make_rows(FunctionTable *table, const Profile *profile)
{
    FunctionSums *sums = table->sums;
    for (size_t at = 1; at < profile->recent.nodes.count; at++) {
        const StackNode *node = &profile->recent.nodes.items[at];
        if (node->self.count) {
            uint32_t index = sum_of(sums, &profile->recent, at);
            sums->sums.items[index].value.recent_ns += node->self.ns[MEASURE_TIME];
        }
    }
    for (size_t at = 0; at < sums->callee_ns.count; at++) {
        uint64_t key = sums->callee_ns.items[at].key;
        FunctionRow *row = &sums->sums.items[key >> 32].value.row;
        if (2 * sums->callee_ns.items[at].value > row->self.ns[MEASURE_TIME])
            row->callee = (StringId)key;
    }
    TimeSum recent = stack_tree_total(&profile->recent);
    table->rows.count = 0;
    for (size_t at = 0; at < sums->sums.count; at++) {
        Sum *sum = &sums->sums.items[at].value;
        if (sum->row.total.count) {
            sum->row.trend = trend_of(sum, &profile->total, &recent);
            vec_push(&table->rows, sum->row);
        }
        sum->recent_ns = 0;
        sum->row.callee = 0;
    }
}

void functions_update(FunctionTable *table, const Profile *profile, bool by_line)
{
    if (!table->sums)
        table->sums = alloc_zeroed(1, sizeof *table->sums);
    FunctionSums *sums = table->sums;
    if (sums->profile != profile || sums->by_line != by_line ||
        profile->window.serial - sums->serial > 1) {
        sums->profile = profile;
        sums->by_line = by_line;
        map_clear(&sums->sums);
        map_clear(&sums->callee_ns);
        add_tree(sums, &profile->stacks);
    } else if (profile->window.serial != sums->serial) {
        add_tree(sums, &profile->changes);
    }
    sums->serial = profile->window.serial;
    make_rows(table, profile);
}

void functions_done(FunctionTable *table)
{
    if (table->sums) {
        map_done(&table->sums->sums);
        map_done(&table->sums->callee_ns);
        free(table->sums);
    }
    vec_done(&table->rows);
    table->sums = NULL;
}
