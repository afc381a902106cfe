/* What one process holds at one moment: its objects, its descriptors, or the pages that its lines
 * have touched. Names and sizes only, and no symbol ids. Immutable once posted, and shared by
 * count. Recordings store the numbers of these enums. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "model/census.h"

/* The holder of objects that only C code refers to, and of cycles that await the collector. */
#define INVENTORY_NO_PATH "(no path)"

typedef enum {
    INVENTORY_HEAP,
    INVENTORY_DESCRIPTORS,
    INVENTORY_LINES,
    INVENTORY_KIND_COUNT
} InventoryKind;

typedef enum {
    /* `count` objects of the type `name`. */
    ROW_TYPE,
    /* What the path `name` leads to, less what other holders have: `count` objects. The path's own
     * object has the type `detail`, and `extra` entries. No object has two holders. */
    ROW_HOLDER,
    /* One of the largest types in the holder `parent`, which it follows. */
    ROW_CONTENT,
    /* `count` descriptors of the kind `detail`, to the peer or the folder `name`. */
    ROW_DESCRIPTORS,
    /* Line `extra` of the function `name` in the file `detail`, called from the row `parent`. It
     * touched `count` new pages itself, of which `bytes` are still resident. */
    ROW_LINE,
    ROW_KIND_COUNT
} InventoryRowKind;

typedef struct {
    InventoryRowKind kind;
    uint32_t parent;       /* an earlier row, or NO_INDEX */
    uint32_t name, detail; /* offsets into `text` */
    uint64_t count, bytes, extra;
} InventoryRow;

typedef enum {
    TOTAL_COUNT, /* of all, whether or not they have a row */
    TOTAL_BYTES,
    TOTAL_UNREAD,          /* objects that ended or were swapped out first; pages not charged */
    TOTAL_ANONYMOUS_BYTES, /* resident, when the heap was read */
    TOTAL_EXPLAINED_BYTES, /* the part of that in which objects lie */
    TOTAL_SWAPPED_BYTES,
    TOTAL_LENGTH_NS, /* what it took; for lines, how long they have been followed */
    TOTAL_CPU_NS,
    INVENTORY_TOTAL_COUNT
} InventoryTotal;

typedef struct {
    atomic_int references;
    InventoryKind kind;
    int64_t time_ns;
    uint32_t failure; /* an offset into `text`: why it could not be taken; 0 when it was */
    uint64_t totals[INVENTORY_TOTAL_COUNT];
    VEC(InventoryRow) rows; /* types, holders and descriptors each come largest first */
    Buffer text;            /* clean; offset 0 is "" */
} Inventory;

Inventory *inventory_new(InventoryKind kind);
uint32_t inventory_add_text(Inventory *inventory, const char *clean_text);
Inventory *inventory_retain(Inventory *inventory); /* both accept NULL */
void inventory_release(Inventory *inventory);
size_t inventory_size_bytes(const Inventory *inventory);

static inline const char *inventory_text(const Inventory *inventory, uint32_t offset)
{
    return inventory->text.items + offset;
}

/* The row that stands for the same thing as a row of another inventory, or NULL. A ROW_CONTENT is
 * found among those of its holder. Not for a ROW_LINE. */
const InventoryRow *inventory_find(const Inventory *inventory, const Inventory *other,
                                   const InventoryRow *row);

/* The share of the objects or pages met that could be read, from 0 to 1. */
double inventory_coverage(const Inventory *inventory);

/* Resident anonymous memory in which no object lies: what C code holds, free space in the
 * allocators, and stacks. */
uint64_t inventory_unexplained_bytes(const Inventory *heap);
