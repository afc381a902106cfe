#include "model/inventory.h"

#include <string.h>

Inventory *inventory_new(InventoryKind kind)
{
    Inventory *inventory = alloc_zeroed(1, sizeof *inventory);
    inventory->references = 1;
    inventory->kind = kind;
    buffer_pool_text(&inventory->text, "");
    return inventory;
}

uint32_t inventory_add_text(Inventory *inventory, const char *clean_text)
{
    return *clean_text ? buffer_pool_text(&inventory->text, clean_text) : 0;
}

Inventory *inventory_retain(Inventory *inventory)
{
    if (inventory)
        inventory->references++;
    return inventory;
}

void inventory_release(Inventory *inventory)
{
    if (!inventory || --inventory->references)
        return;
    vec_done(&inventory->rows);
    vec_done(&inventory->text);
    free(inventory);
}

size_t inventory_size_bytes(const Inventory *inventory)
{
    return sizeof *inventory + vec_size_bytes(&inventory->rows) + vec_size_bytes(&inventory->text);
}

static bool rows_match(const Inventory *left, const InventoryRow *left_row, const Inventory *right,
                       const InventoryRow *right_row)
{
    return left_row->kind == right_row->kind &&
           strcmp(inventory_text(left, left_row->name), inventory_text(right, right_row->name)) ==
               0 &&
           (left_row->kind != ROW_DESCRIPTORS ||
            strcmp(inventory_text(left, left_row->detail),
                   inventory_text(right, right_row->detail)) == 0);
}

const InventoryRow *inventory_find(const Inventory *inventory, const Inventory *other,
                                   const InventoryRow *row)
{
    for (size_t at = 0; at < inventory->rows.count; at++) {
        const InventoryRow *found = &inventory->rows.items[at];
        if (!rows_match(inventory, found, other, row))
            continue;
        if (found->parent == NO_INDEX || row->parent == NO_INDEX ||
            rows_match(inventory, &inventory->rows.items[found->parent], other,
                       &other->rows.items[row->parent]))
            return found;
    }
    return NULL;
}

double inventory_coverage(const Inventory *inventory)
{
    double read = (double)inventory->totals[TOTAL_COUNT];
    double met = read + (double)inventory->totals[TOTAL_UNREAD];
    return met > 0 ? read / met : 1;
}

uint64_t inventory_unexplained_bytes(const Inventory *heap)
{
    uint64_t anonymous = heap->totals[TOTAL_ANONYMOUS_BYTES];
    return anonymous - MIN(anonymous, heap->totals[TOTAL_EXPLAINED_BYTES]);
}
