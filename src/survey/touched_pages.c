#include "survey/touched_pages.h"

#include <unistd.h>

#include "target/page_faults_shared.h"

enum {
    BLOCK_PAGES = (1 << FAULT_BLOCK_BITS) / PAGE_BYTES,
    STACK_ROWS = 200,
    ROW_LIMIT = 4000,
};

typedef struct {
    StackId stack;
    uint64_t touches, bytes;
} StackTotal;

typedef VEC(StackTotal) StackTotals;

void touched_pages_add(TouchedPages *touched, Address page, StackId stack, uint32_t weight)
{
    *map_slot(&touched->pages, page) = stack;
    *map_slot(&touched->touches, stack) += weight;
}

void touched_pages_done(TouchedPages *touched)
{
    map_done(&touched->pages);
    map_done(&touched->touches);
}

static int compare_addresses(const void *left, const void *right)
{
    return COMPARE(*(const Address *)left, *(const Address *)right);
}

/* A block that is all there, after a fault in its first page and no other, is one huge page. */
static bool is_huge(const uint8_t *states, const Address *pages, size_t count)
{
    return count == 1 && fault_begins_block(*pages) && states[0] == PAGE_ANONYMOUS &&
           memcmp(states, states + 1, BLOCK_PAGES - 1) == 0;
}

static void weigh_block(TouchedPages *touched, uint32_t shift, PageSource *source,
                        const Address *pages, size_t count, StackTotal *totals)
{
    uint8_t states[BLOCK_PAGES];
    Address block = *pages >> FAULT_BLOCK_BITS << FAULT_BLOCK_BITS;
    source->read_states(source, block, BLOCK_PAGES, states);
    uint64_t page_bytes =
        is_huge(states, pages, count) ? 1 << FAULT_BLOCK_BITS : (uint64_t)sysconf(_SC_PAGESIZE);
    for (size_t at = 0; at < count; at++) {
        PageState state = states[(pages[at] - block) / PAGE_BYTES];
        if ((state != PAGE_ANONYMOUS && state != PAGE_SWAPPED) ||
            !fault_is_followed(pages[at], shift)) {
            map_remove(&touched->pages, pages[at]);
            continue;
        }
        StackId stack = *map_slot(&touched->pages, pages[at]);
        totals[map_number(&touched->touches, stack)].bytes +=
            fault_begins_block(pages[at]) ? page_bytes : page_bytes << shift;
    }
}

static int compare_totals(const void *left, const void *right)
{
    const StackTotal *first = left;
    const StackTotal *second = right;
    return first->bytes != second->bytes ? COMPARE(second->bytes, first->bytes)
                                         : COMPARE(first->stack, second->stack);
}

static StackTotals weigh(TouchedPages *touched, uint32_t shift, PageSource *source)
{
    StackTotals totals = {0};
    for (size_t at = 0; at < touched->touches.count; at++)
        vec_push(&totals,
                 (StackTotal){touched->touches.items[at].key, touched->touches.items[at].value, 0});
    VEC(Address) pages = {0};
    for (size_t at = 0; at < touched->pages.count; at++)
        vec_push(&pages, touched->pages.items[at].key);
    vec_sort(&pages, compare_addresses);
    for (size_t first = 0, end = 0; totals.count && first < pages.count; first = end) {
        while (end < pages.count &&
               (pages.items[end] ^ pages.items[first]) >> FAULT_BLOCK_BITS == 0)
            end++;
        weigh_block(touched, shift, source, pages.items + first, end - first, totals.items);
    }
    vec_done(&pages);
    vec_sort(&totals, compare_totals);
    return totals;
}

typedef struct {
    Inventory *inventory;
    const Symbols *symbols;
    MAP(StackId, uint32_t) rows;
    MAP(StringId, uint32_t) texts;
    VEC(StackId) missing;
} LineTree;

static uint32_t text_of(LineTree *tree, StringId string)
{
    uint32_t *offset = map_slot(&tree->texts, string);
    if (!*offset)
        *offset = inventory_add_text(tree->inventory, symbols_string(tree->symbols, string));
    return *offset;
}

/* The row of a stack, which is added with its callers if it is new. */
static InventoryRow *row_of(LineTree *tree, StackId stack)
{
    for (; stack && !map_find(&tree->rows, stack);
         stack = symbols_stack(tree->symbols, stack)->parent)
        vec_push(&tree->missing, stack);
    uint32_t index = stack ? *map_slot(&tree->rows, stack) : NO_INDEX;
    while (tree->missing.count) {
        stack = tree->missing.items[--tree->missing.count];
        const Frame *frame =
            symbols_frame(tree->symbols, symbols_stack(tree->symbols, stack)->frame);
        const Function *function = symbols_function(tree->symbols, frame->function);
        InventoryRow row = {ROW_LINE, index, text_of(tree, function->name),
                            .extra = (uint64_t)MAX(frame->line, 0)};
        row.detail = text_of(tree, function->file);
        index = *map_slot(&tree->rows, stack) = (uint32_t)tree->inventory->rows.count;
        vec_push(&tree->inventory->rows, row);
    }
    return index == NO_INDEX ? NULL : &tree->inventory->rows.items[index];
}

Inventory *touched_pages_take_inventory(TouchedPages *touched, uint32_t shift, PageSource *source,
                                        const Symbols *symbols)
{
    Inventory *inventory = inventory_new(INVENTORY_LINES);
    LineTree tree = {.inventory = inventory, .symbols = symbols};
    StackTotals totals = weigh(touched, shift, source);
    InventoryRow rest = {ROW_LINE, NO_INDEX, .count = 0};
    for (size_t at = 0; at < totals.count; at++) {
        const StackTotal *total = &totals.items[at];
        inventory->totals[TOTAL_BYTES] += total->bytes;
        if (!total->bytes)
            break;
        InventoryRow *row = at < STACK_ROWS && inventory->rows.count < ROW_LIMIT
                                ? row_of(&tree, total->stack)
                                : NULL;
        row = row ? row : &rest;
        row->count += total->touches;
        row->bytes += total->bytes;
    }
    if (rest.count) {
        rest.name = inventory_add_text(inventory, "<other stacks>");
        vec_push(&inventory->rows, rest);
    }
    vec_done(&totals);
    map_done(&tree.rows);
    map_done(&tree.texts);
    vec_done(&tree.missing);
    return inventory;
}
