#include "tui/table.h"

#include <string.h>

#include "base/alloc.h"

enum { NAME_ROOM = 30 }; /* that indenting leaves, in a wide column */

void table_init(Table *table, const TableType *type, const void *owner)
{
    *table = (Table){.type = type, .owner = owner, .sort_column = type->first_sort_column};
}

void table_done(Table *table)
{
    vec_done(&table->rows);
    vec_done(&table->order);
    map_done(&table->folds);
}

void table_clear(Table *table)
{
    table->rows.count = table->order.count = 0;
}

uint32_t table_add(Table *table, Row row)
{
    row.depth = row.parent == NO_ROW ? 0 : table->rows.items[row.parent].depth + 1;
    vec_push(&table->rows, row);
    return (uint32_t)table->rows.count - 1;
}

uint32_t table_parent_for(const Table *table, uint32_t depth)
{
    uint32_t row = (uint32_t)table->rows.count - 1; /* NO_ROW when it is empty */
    while (row != NO_ROW && table->rows.items[row].depth >= depth)
        row = table->rows.items[row].parent;
    return row;
}

void table_show_column(Table *table, unsigned column, bool shown, bool lead)
{
    if (shown == (table->optional_shown >> column & 1))
        return;
    table->optional_shown ^= 1U << column;
    if (shown ? lead : table->sort_column == column) {
        table->sort_column = shown ? column : table->type->first_sort_column;
        table->reversed = false;
        table->sort_chosen = shown;
    }
}

void table_prefer_sort(Table *table, unsigned column)
{
    if (!table->sort_chosen)
        table->sort_column = column;
}

void table_forget(Table *table)
{
    table->chosen = false;
    table->first_shown = 0;
    map_clear(&table->folds);
}

bool table_is_open(const Table *table, uint64_t id, bool by_default)
{
    const bool *choice = map_find(&table->folds, id);
    return choice ? *choice : by_default;
}

static const Row *row_at(const Table *table, size_t position)
{
    return &table->rows.items[table->order.items[position]];
}

const Row *table_selection(const Table *table)
{
    return table->order.count ? row_at(table, table->selected) : NULL;
}

void table_select(Table *table, uint64_t id)
{
    table->chosen = table->centre = true;
    table->selected_id = id;
}

static void select_position(Table *table, int64_t position)
{
    if (table->order.count == 0)
        return;
    table->selected = (size_t)MAX(0, MIN(position, (int64_t)table->order.count - 1));
    table->selected_id = row_at(table, table->selected)->id;
}

/* Order */

static bool largest_first(const Table *table)
{
    return (table->type->columns[table->sort_column].order == SORT_LARGEST_FIRST) !=
           table->reversed;
}

typedef struct {
    SortKey key;
    uint32_t row;
} Ranked;

int sort_key_compare(const SortKey *left, const SortKey *right)
{
    for (size_t at = 0; at < COUNT_OF(left->numbers); at++)
        if (left->numbers[at] != right->numbers[at])
            return left->numbers[at] < right->numbers[at] ? -1 : 1;
    return left->text && right->text ? strverscmp(left->text, right->text) : 0;
}

static int compare_ranked(const void *left_item, const void *right_item, void *context)
{
    const Ranked *left = left_item;
    const Ranked *right = right_item;
    int order = sort_key_compare(&left->key, &right->key);
    if (order == 0)
        return COMPARE(left->row, right->row);
    return *(const bool *)context ? -order : order;
}

static Ranked *rank_rows(const Table *table)
{
    Ranked *ranked = alloc_zeroed(table->rows.count, sizeof *ranked);
    for (uint32_t row = 0; row < table->rows.count; row++) {
        ranked[row].row = row;
        if (table->type->sort_key)
            ranked[row].key = table->type->sort_key(table->owner, table->rows.items[row].item,
                                                    table->sort_column);
    }
    bool descending = largest_first(table);
    if (table->type->sort_key)
        qsort_r(ranked, table->rows.count, sizeof *ranked, compare_ranked, &descending);
    return ranked;
}

/* Each row comes after its parent, and among its siblings by rank. */
static void arrange(Table *table)
{
    size_t count = table->rows.count;
    Row *rows = table->rows.items;
    uint32_t *first_child = alloc_resize(NULL, count, sizeof *first_child);
    uint32_t *next_sibling = alloc_resize(NULL, count, sizeof *next_sibling);
    memset(first_child, 0xFF, count * sizeof *first_child);
    uint32_t row = NO_ROW;
    Ranked *ranked = rank_rows(table);
    for (size_t at = count; at-- > 0;) {
        uint32_t parent = rows[ranked[at].row].parent;
        uint32_t *first = parent == NO_ROW ? &row : &first_child[parent];
        next_sibling[ranked[at].row] = *first;
        rows[ranked[at].row].is_last = *first == NO_ROW;
        *first = ranked[at].row;
    }
    table->order.count = 0;
    while (row != NO_ROW) {
        vec_push(&table->order, row);
        uint32_t next = first_child[row];
        for (; next == NO_ROW && row != NO_ROW; row = rows[row].parent)
            next = next_sibling[row];
        row = next;
    }
    free(ranked);
    free(first_child);
    free(next_sibling);
}

void table_finish(Table *table)
{
    arrange(table);
    size_t position = table->chosen ? table->selected : 0;
    uint64_t wanted = table->chosen ? table->selected_id : table->home_id;
    for (size_t at = 0; at < table->order.count; at++)
        if (row_at(table, at)->id == wanted)
            position = at;
    select_position(table, (int64_t)position);
}

/* Layout */

static bool is_shown(const Table *table, unsigned column)
{
    const Column *found = &table->type->columns[column];
    return (!found->is_optional || table->optional_shown >> column & 1) &&
           found->needs_width <= table->area.width;
}

/* A space follows each column, and its title may use it for the sort mark. */
static void measure(const Table *table, int widths[MOST_COLUMNS])
{
    int spare = table->area.width;
    int stretch = 0;
    const Column *columns = table->type->columns;
    for (unsigned at = 0; at < table->type->column_count; at++) {
        widths[at] = is_shown(table, at) ? columns[at].width + 1 : 0;
        spare -= widths[at];
        stretch += widths[at] ? columns[at].stretch : 0;
    }
    for (unsigned at = 0; at < table->type->column_count && spare > 0 && stretch > 0; at++) {
        if (widths[at] == 0)
            continue;
        int part = spare * columns[at].stretch / stretch;
        if (columns[at].most_width)
            part = MIN(part, columns[at].most_width - columns[at].width);
        widths[at] += part;
        spare -= part;
        stretch -= columns[at].stretch;
    }
}

static int page_rows(const Table *table)
{
    return MAX(1, table->area.height - 1);
}

/* Keys and the mouse */

static TableResult move_to(Table *table, int64_t position)
{
    table->chosen = true;
    select_position(table, position);
    return TABLE_MOVED;
}

static TableResult sort_by(Table *table, unsigned column, bool reversed)
{
    if (!table->type->sort_key || table->type->columns[column].order == SORT_NEVER)
        return TABLE_IGNORED;
    table->sort_column = column;
    table->reversed = reversed;
    table->sort_chosen = true;
    table_finish(table);
    return TABLE_MOVED;
}

static TableResult sort_by_neighbour(Table *table, unsigned step)
{
    unsigned count = table->type->column_count;
    for (unsigned tries = 1; tries <= count; tries++) {
        unsigned column = (table->sort_column + tries * step) % count;
        if (is_shown(table, column) && sort_by(table, column, false))
            return TABLE_MOVED;
    }
    return TABLE_IGNORED;
}

TableResult table_toggle(Table *table)
{
    const Row *row = table_selection(table);
    if (!row || !row->foldable)
        return TABLE_IGNORED;
    table->chosen = true;
    *map_slot(&table->folds, row->id) = !row->open;
    return TABLE_FOLDED;
}

static TableResult go_left(Table *table)
{
    const Row *row = table_selection(table);
    if (row && row->foldable && row->open)
        return table_toggle(table);
    if (!row || row->parent == NO_ROW)
        return TABLE_IGNORED;
    size_t position = table->selected;
    while (table->order.items[position] != row->parent)
        position--;
    return move_to(table, (int64_t)position);
}

static TableResult go_right(Table *table)
{
    const Row *row = table_selection(table);
    if (!row || !row->foldable)
        return TABLE_IGNORED;
    return row->open ? move_to(table, (int64_t)table->selected + 1) : table_toggle(table);
}

TableResult table_act(Table *table, Action action)
{
    int step = keymap_step(action, page_rows(table));
    if (abs(step) > 1)
        table->first_shown = (size_t)MAX(0, (int64_t)table->first_shown + step);
    if (step)
        return move_to(table, (int64_t)table->selected + step);
    switch (action) {
    case ACTION_LEFT:
        return go_left(table);
    case ACTION_RIGHT:
        return go_right(table);
    case ACTION_SORT_NEXT:
        return sort_by_neighbour(table, 1);
    case ACTION_SORT_PREVIOUS:
        return sort_by_neighbour(table, table->type->column_count - 1);
    case ACTION_SORT_REVERSE:
        return sort_by(table, table->sort_column, !table->reversed);
    default:
        return TABLE_IGNORED;
    }
}

static TableResult click_title(Table *table, int x)
{
    int widths[MOST_COLUMNS];
    measure(table, widths);
    for (unsigned column = 0; column < table->type->column_count; column++) {
        x -= widths[column];
        if (x < 0)
            return sort_by(table, column, column == table->sort_column && !table->reversed);
    }
    return TABLE_IGNORED;
}

TableResult table_click(Table *table, int y, int x)
{
    if (!area_holds(table->area, y, x))
        return TABLE_IGNORED;
    if (y == table->area.top)
        return click_title(table, x - table->area.left);
    size_t position = table->first_shown + (size_t)(y - table->area.top - 1);
    if (position >= table->order.count)
        return TABLE_IGNORED;
    if (table->chosen && position == table->selected)
        return TABLE_OPENED;
    return move_to(table, (int64_t)position);
}

/* Drawing */

static void draw_titles(const Table *table, const int *widths)
{
    Pen line = pen_on(table->area, 0);
    pen_fill(&line, STYLE_HEADING);
    for (unsigned at = 0; at < table->type->column_count; at++) {
        const Column *column = &table->type->columns[at];
        bool sorted = table->type->sort_key && at == table->sort_column;
        Pen pen = pen_take(&line, widths[at]);
        pen_cover(&pen, sorted ? STYLE_SORTED_HEADING : STYLE_HEADING);
        if (column->right)
            pen_skip(&pen, widths[at] - 1 - text_width(column->title));
        pen_text(&pen, STYLE_PLAIN, column->title);
        if (sorted)
            pen_text(&pen, STYLE_PLAIN, largest_first(table) ? "▾" : "▴");
    }
}

static void draw_guides(const Table *table, const Row *row, int levels, Pen *pen)
{
    Pen guides = pen_take(pen, 2 * (levels - 1));
    const Row *above = row;
    for (int level = 1; level < levels; level++) {
        above = &table->rows.items[above->parent];
        Pen own = pen_take_right(&guides, 2);
        pen_text(&own, STYLE_FAINT, above->is_last ? "" : "│");
    }
    if (levels > 0)
        pen_text(pen, STYLE_FAINT, row->is_last ? "└" : "├");
}

/* A deep outline slides to the left, so that the selected row keeps room for its name. */
static void draw_indent(const Table *table, const Row *row, Outline outline, Pen *pen)
{
    int step = outline == OUTLINE_RULED ? 2 : 1;
    int deepest = MAX(pen_room(pen) / 3, pen_room(pen) - NAME_ROOM);
    int slide = MAX(0, (int)table_selection(table)->depth - deepest / step);
    int levels = MIN((int)row->depth - slide, (deepest + pen_room(pen)) / 2 / step);
    const char *leaf = "  ";
    if (outline == OUTLINE_RULED) {
        draw_guides(table, row, levels, pen);
        leaf = levels > 0 ? "─ " : "";
    } else {
        pen_skip(pen, levels);
    }
    if (row->foldable)
        pen_text(pen, STYLE_LABEL, row->open ? "▾ " : "▸ ");
    else
        pen_text(pen, STYLE_FAINT, leaf);
}

static void draw_row(const Table *table, const Row *row, const int *widths, Pen line)
{
    for (unsigned at = 0; at < table->type->column_count; at++) {
        if (widths[at] == 0)
            continue;
        Pen pen = pen_take(&line, widths[at] - 1);
        pen_skip(&line, 1);
        if (table->type->columns[at].outline)
            draw_indent(table, row, table->type->columns[at].outline, &pen);
        table->type->draw_cell(table->owner, row->item, at, &pen);
    }
}

static void scroll_to_selection(Table *table)
{
    int64_t rows = page_rows(table);
    int64_t selected = (int64_t)table->selected;
    int64_t first = table->centre ? selected - rows / 2 : (int64_t)table->first_shown;
    first = MAX(MIN(first, selected), selected - rows + 1);
    table->first_shown = (size_t)MAX(0, MIN(first, (int64_t)table->order.count - rows));
    table->centre = false;
}

void table_draw(Table *table, Area area, bool focused, const char *empty)
{
    table->area = area;
    int widths[MOST_COLUMNS];
    measure(table, widths);
    draw_titles(table, widths);
    area_take_top(&area, 1);
    if (table->order.count == 0) {
        area_notice(area, empty);
        return;
    }
    scroll_to_selection(table);
    for (int row = 0; row < area.height; row++) {
        size_t position = table->first_shown + (size_t)row;
        if (position >= table->order.count)
            break;
        Pen line = pen_on(area, row);
        if (focused && position == table->selected)
            pen_cover(&line, STYLE_SELECTED);
        draw_row(table, row_at(table, position), widths, line);
    }
}
