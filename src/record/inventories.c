#include "record/inventories.h"

#include "record/columns.h"
#include "record/field.h"

#define AMOUNT_LIMIT (UINT64_C(1) << 56) /* so that sums of rows stay within 64 bits */

enum { ROW_LIMIT = 1 << 16, INVENTORY_LIMIT = 1 << 10, INVENTORY_ENDS = 1 };

void inventories_put(const Segment *segment, Buffer *column)
{
    for (size_t index = 0; index < segment->inventories.count; index++) {
        const Inventory *inventory = segment->inventories.items[index];
        buffer_add_varint(column, inventory->kind);
        buffer_add_varint(column, (uint64_t)inventory->time_ns);
        buffer_pool_text(column, inventory_text(inventory, inventory->failure));
        buffer_add_varint(column, INVENTORY_TOTAL_COUNT);
        for (size_t at = 0; at < INVENTORY_TOTAL_COUNT; at++)
            buffer_add_varint(column, MIN(inventory->totals[at], AMOUNT_LIMIT));
        size_t count = MIN(inventory->rows.count, ROW_LIMIT);
        buffer_add_varint(column, count);
        for (size_t at = 0; at < count; at++) {
            const InventoryRow *row = &inventory->rows.items[at];
            buffer_add_varint(column, row->kind);
            buffer_add_varint(column, row->parent == NO_INDEX ? 0 : at - row->parent);
            buffer_pool_text(column, inventory_text(inventory, row->name));
            buffer_pool_text(column, inventory_text(inventory, row->detail));
            buffer_add_varint(column, MIN(row->count, AMOUNT_LIMIT));
            buffer_add_varint(column, MIN(row->bytes, AMOUNT_LIMIT));
            buffer_add_varint(column, MIN(row->extra, AMOUNT_LIMIT));
        }
        buffer_add_varint(column, INVENTORY_ENDS); /* a column's last zeros are left out */
    }
}

/* A row of a kind from a later release keeps its place, and is shown nowhere. */
static void take_rows(Cursor *column, Inventory *inventory, Buffer *scratch)
{
    size_t count = field_unsigned(column, MIN(column->left, ROW_LIMIT));
    for (uint32_t at = 0; at < count && !column->failed; at++) {
        InventoryRow row = {.kind = field_kind(column, ROW_KIND_COUNT, ROW_KIND_COUNT)};
        uint32_t distance = (uint32_t)field_unsigned(column, at);
        row.parent = distance ? at - distance : NO_INDEX;
        row.name = inventory_add_text(inventory, field_text(column, scratch));
        row.detail = inventory_add_text(inventory, field_text(column, scratch));
        row.count = field_unsigned(column, AMOUNT_LIMIT);
        row.bytes = field_unsigned(column, AMOUNT_LIMIT);
        row.extra = field_unsigned(column, AMOUNT_LIMIT);
        vec_push(&inventory->rows, row);
    }
}

void inventories_take(Cursor *column, Segment *segment)
{
    Buffer scratch = {0};
    while (column->left && !column->failed && segment->inventories.count < INVENTORY_LIMIT) {
        Inventory *inventory =
            inventory_new(field_kind(column, INVENTORY_KIND_COUNT, INVENTORY_KIND_COUNT));
        inventory->time_ns = (int64_t)field_unsigned(column, RECORDED_TIME_LIMIT_NS);
        inventory->failure = inventory_add_text(inventory, field_text(column, &scratch));
        size_t total_count = field_unsigned(column, column->left);
        for (size_t at = 0; at < total_count; at++) {
            uint64_t total = field_unsigned(column, AMOUNT_LIMIT);
            if (at < INVENTORY_TOTAL_COUNT)
                inventory->totals[at] = total;
        }
        take_rows(column, inventory, &scratch);
        if (cursor_varint(column) != INVENTORY_ENDS)
            cursor_fail(column);
        if (inventory->kind < INVENTORY_KIND_COUNT)
            vec_push(&segment->inventories, inventory);
        else
            inventory_release(inventory);
    }
    vec_done(&scratch);
}
