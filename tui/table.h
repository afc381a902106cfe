/* The table widget: a list or an outline, with sorting, folding, scrolling and the mouse.
 *
 * A view refills it at each update. Rows have stable ids, so the selection and the folds survive
 * that and a re-sort. Cells are drawn on demand, so only the rows on the screen cost anything. */
#pragma once

#include <stdint.h>

#include "base/map.h"
#include "base/vec.h"
#include "tui/keymap.h"
#include "tui/pen.h"

#define NO_ROW UINT32_MAX

enum { MOST_COLUMNS = 16 };

typedef enum { SORT_NEVER, SORT_LARGEST_FIRST, SORT_SMALLEST_FIRST } SortOrder;

typedef enum {
    OUTLINE_NONE,
    OUTLINE_TIGHT, /* a column for each level, for deep trees */
    OUTLINE_RULED, /* with lines from parents to children */
} Outline;

typedef struct {
    const char *title;
    int width;      /* the least, for a column that stretches */
    int stretch;    /* its part of the spare room */
    int most_width; /* that it stretches to; 0 for no limit */
    bool right;     /* the title stands at the right, over figures */
    SortOrder order;
    int needs_width; /* it is left out of a narrower table */
    bool is_optional;
    Outline outline;
} Column;

typedef struct {
    double numbers[3]; /* compared first, in order */
    const char *text;  /* may be NULL */
} SortKey;

int sort_key_compare(const SortKey *left, const SortKey *right);

typedef struct {
    const Column *columns;
    unsigned column_count;
    unsigned first_sort_column;
    void (*draw_cell)(const void *owner, uint32_t item, unsigned column, Pen *pen);
    /* NULL keeps the order in which the rows were added. */
    SortKey (*sort_key)(const void *owner, uint32_t item, unsigned column);
} TableType;

typedef struct {
    uint64_t id;
    uint32_t item;   /* the owner's own index */
    uint32_t parent; /* from table_add(), or NO_ROW */
    bool foldable, open;
    /* Set by the table. */
    bool is_last; /* of its siblings */
    uint32_t depth;
} Row;

typedef struct {
    const TableType *type;
    const void *owner;
    unsigned sort_column;
    bool reversed;
    bool sort_chosen;          /* by the user, or by showing a column that leads */
    unsigned optional_shown;   /* a bit for each column */
    VEC(Row) rows;             /* as added */
    VEC(uint32_t) order;       /* indexes into `rows`, as shown */
    MAP(uint64_t, bool) folds; /* id → open, where the user chose */
    bool chosen;               /* until the user moves, the selection stays at home */
    uint64_t home_id;          /* the owner may set it; if no row has it, home is the first */
    uint64_t selected_id;
    size_t selected, first_shown; /* positions in `order` */
    bool centre;                  /* at the next drawing, scroll the selection to the middle */
    Area area;                    /* where it was last drawn, titles included */
} Table;

void table_init(Table *table, const TableType *type, const void *owner);
void table_done(Table *table);

/* To refill: clear, add each parent before its children (those of open rows alone), finish. */
void table_clear(Table *table);
uint32_t table_add(Table *table, Row row);
void table_finish(Table *table);

/* For rows that come each before its children: the parent of the next one. */
uint32_t table_parent_for(const Table *table, uint32_t depth);

/* A column starts hidden if it `is_optional`. With `lead`, showing it also sorts by it. Call it
 * before table_finish(). */
void table_show_column(Table *table, unsigned column, bool shown, bool lead);

/* Sorts by a column, until another order is chosen. Call it before table_finish(). */
void table_prefer_sort(Table *table, unsigned column);

void table_forget(Table *table); /* the selection and the folds */
bool table_is_open(const Table *table, uint64_t id, bool by_default);
const Row *table_selection(const Table *table); /* NULL when it is empty */
void table_select(Table *table, uint64_t id);   /* takes effect at the next table_finish() */

typedef enum {
    TABLE_IGNORED,
    TABLE_MOVED,
    TABLE_FOLDED, /* the owner must refill it */
    TABLE_OPENED, /* a click on the selected row */
} TableResult;

TableResult table_act(Table *table, Action action);
TableResult table_click(Table *table, int y, int x);
TableResult table_toggle(Table *table); /* folds or unfolds the selected row */

/* `empty` is shown in place of no rows. Without `focused`, the selection is not marked. */
void table_draw(Table *table, Area area, bool focused, const char *empty);
