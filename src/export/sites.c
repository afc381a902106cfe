#include "export/sites.h"

#include "base/map.h"
#include "base/text.h"

/* One for each stack. Working on the tree makes the cost that of the stacks, whatever their depth.
 */
typedef struct {
    Amount self, total;
    uint32_t site;
    StackId first_child, next_sibling;
} Node;

static void amount_add(Amount *sum, Amount more)
{
    sum->count += more.count;
    sum->weight_ns += more.weight_ns;
}

static Node *grow_tree(const StackTotals *totals, SiteOptions options)
{
    uint32_t count = symbols_stack_count(totals->symbols);
    Node *nodes = alloc_zeroed(count, sizeof *nodes);
    for (size_t at = 0; at < totals->entries.count; at++) {
        const StackTotal *entry = &totals->entries.items[at];
        if (entry->waiting ? options.waiting : options.threads)
            amount_add(&nodes[entry->stack].self, (Amount){entry->count, entry->weight_ns});
    }
    for (StackId id = count - 1; id; id--) {
        amount_add(&nodes[id].total, nodes[id].self);
        if (!nodes[id].total.count)
            continue;
        Node *parent = &nodes[symbols_stack(totals->symbols, id)->parent];
        amount_add(&parent->total, nodes[id].total);
        nodes[id].next_sibling = parent->first_child;
        parent->first_child = id;
    }
    return nodes;
}

/* The frame that stands for the site in `names`. */
static FrameId intern_site(Symbols *names, const Symbols *symbols, FrameId id, SiteOptions options)
{
    const Function *function = symbols_function_of(symbols, id);
    const char *file = function->kind == FRAME_PYTHON     ? symbols_string(symbols, function->file)
                       : function->kind == FRAME_COMPILED ? symbols_module_path(symbols, function)
                       : function->kind == FRAME_TASK     ? "<task>"
                                                          : "~";
    Function key = {.name = symbols_intern_string(names, symbols_string(symbols, function->name))};
    key.file = symbols_intern_string(names, options.base_names ? text_basename(file) : file);
    Frame frame = *symbols_frame(symbols, id);
    frame.function = symbols_intern_function(names, key);
    frame.opcode = frame.callee = 0;
    if (options.grain == SITES_BY_SPAN)
        return symbols_intern_frame(names, frame);
    return symbols_intern_line(names, frame.function,
                               options.grain == SITES_BY_LINE ? frame.line : NO_LINE);
}

typedef SET(FrameId) SiteNumbers;

static uint32_t find_site(Sites *sites, SiteNumbers *numbers, FrameId key)
{
    uint32_t number = map_number(numbers, key);
    if (number == sites->sites.count) {
        const Frame *frame = symbols_frame(sites->names, key);
        const Function *function = symbols_function(sites->names, frame->function);
        vec_push(&sites->sites, (Site){.file = symbols_string(sites->names, function->file),
                                       .function = symbols_string(sites->names, function->name),
                                       .line = frame->line,
                                       .end_line = frame->end_line,
                                       .column = frame->column,
                                       .end_column = frame->end_column});
    }
    return number;
}

static void add_sites(Sites *sites, const Symbols *symbols, Node *nodes, SiteOptions options)
{
    FrameId *keys = alloc_zeroed(symbols_frame_count(symbols), sizeof *keys);
    SiteNumbers numbers = {0};
    vec_reserve(&sites->sites, symbols_frame_count(symbols));
    for (StackId id = 1; id < symbols_stack_count(symbols); id++) {
        if (!nodes[id].total.count)
            continue;
        FrameId frame = symbols_stack(symbols, id)->frame;
        if (!keys[frame])
            keys[frame] = intern_site(sites->names, symbols, frame, options);
        nodes[id].site = find_site(sites, &numbers, keys[frame]);
        amount_add(&sites->sites.items[nodes[id].site].self, nodes[id].self);
    }
    map_done(&numbers);
    free(keys);
}

/* Depth first. A node counts for its site only when no caller of it is at the same site. */
static void add_totals(Sites *sites, const Symbols *symbols, const Node *nodes)
{
    uint32_t *times_on_path = alloc_zeroed(sites->sites.count, sizeof *times_on_path);
    for (StackId id = nodes[0].first_child; id;) {
        if (times_on_path[nodes[id].site]++ == 0)
            amount_add(&sites->sites.items[nodes[id].site].total, nodes[id].total);
        StackId next = nodes[id].first_child;
        for (; id && !next; id = symbols_stack(symbols, id)->parent) {
            times_on_path[nodes[id].site]--;
            next = nodes[id].next_sibling;
        }
        id = next;
    }
    free(times_on_path);
}

static int compare_calls(const void *left_item, const void *right_item)
{
    const SiteCall *left = left_item;
    const SiteCall *right = right_item;
    return COMPARE(pair_key(left->callee, left->caller), pair_key(right->callee, right->caller));
}

static void add_calls(Sites *sites, const Symbols *symbols, const Node *nodes)
{
    MAP(uint64_t, uint64_t) counts = {0};
    for (StackId id = 1; id < symbols_stack_count(symbols); id++) {
        StackId parent = symbols_stack(symbols, id)->parent;
        if (parent && nodes[id].total.count)
            *map_slot(&counts, pair_key(nodes[id].site, nodes[parent].site)) +=
                nodes[id].total.count;
    }
    for (size_t at = 0; at < counts.count; at++) {
        uint64_t pair = counts.items[at].key;
        vec_push(&sites->calls,
                 (SiteCall){(uint32_t)(pair >> 32), (uint32_t)pair, counts.items[at].value});
    }
    vec_sort(&sites->calls, compare_calls);
    map_done(&counts);
}

Sites sites_of(const StackTotals *totals, SiteOptions options)
{
    /* It never holds more than the totals do, and a table with a large budget is slow to start. */
    Sites sites = {.names = symbols_new(2 * symbols_size_bytes(totals->symbols))};
    Node *nodes = grow_tree(totals, options);
    sites.all = nodes[0].total;
    add_sites(&sites, totals->symbols, nodes, options);
    add_totals(&sites, totals->symbols, nodes);
    add_calls(&sites, totals->symbols, nodes);
    free(nodes);
    return sites;
}

void sites_done(Sites *sites)
{
    symbols_free(sites->names);
    vec_done(&sites->sites);
    vec_done(&sites->calls);
}
