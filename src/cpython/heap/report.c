#include "base/text.h"
#include "cpython/heap/walk.h"
#include "cpython/strings.h"

enum {
    TYPE_ROWS = 100,
    HOLDER_ROWS = 60,
    CONTENT_ROWS = 3,
    LEAST_HOLDER_BYTES = 32 << 10,
    LARGE_CONTAINER_ENTRIES = 64,
    NAME_LIMIT = 200, /* characters */
    PATH_STEP_LIMIT = 32,
};

/* Things that have one name are one row. */
typedef struct {
    uint64_t count, bytes, entries;
    uint32_t type;
} Total;

typedef MAP(const char *, Total) Totals;

typedef struct {
    HeapWalk *walk;
    Inventory *inventory;
    Totals types, holders;
    uint32_t *type_rows; /* for each HeapType, an index into `types`; NO_INDEX until it is named */
    uint32_t *holder_rows; /* for each path, an index into `holders` */
    Buffer text;
} Report;

static bool add_string(HeapWalk *walk, Address string, Buffer *out)
{
    return heap_has_shape(&walk->types, string, SHAPE_STR) &&
           string_read(walk->layout, &walk->cache.memory, string, NAME_LIMIT, out) != READ_FAILED;
}

void walk_add_module_name(HeapWalk *walk, Address file_name, Buffer *out)
{
    enum { FILE_NAME_LIMIT = 4096 };
    Buffer path = {0};
    if (heap_has_shape(&walk->types, file_name, SHAPE_STR))
        string_read(walk->layout, &walk->cache.memory, file_name, FILE_NAME_LIMIT, &path);
    const char *name = text_basename(buffer_text(&path));
    if (name > path.items && strncmp(name, "__init__.", strlen("__init__.")) == 0) {
        path.count = (size_t)(name - path.items) - 1;
        name = text_basename(buffer_text(&path));
    }
    const char *suffix = strstr(name, ".py");
    buffer_add(out, name, suffix ? (size_t)(suffix - name) : strlen(name));
    vec_done(&path);
}

/* As module.Name, unless it is built in. */
static uint32_t type_row(Report *report, uint32_t index)
{
    if (report->type_rows[index] != NO_INDEX)
        return report->type_rows[index];
    HeapWalk *walk = report->walk;
    HeapType type = walk->types.types.items[index];
    Buffer own = {0};
    Buffer name = {0};
    if (!heap_read_name(&walk->cache, walk_word(walk, type.address, walk->layout->type.name), &own))
        buffer_add_text(&own, "(unread)");
    if (type.flags & TYPE_IS_HEAP && !strchr(buffer_text(&own), '.')) {
        walk->objects.failed = false;
        Address dict = walk_word(walk, type.address, walk->layout->type.dict);
        add_string(walk, dict_get(&walk->objects, dict, "__module__"), &name);
        if (walk->script.count && strcmp(buffer_text(&name), "__main__") == 0) {
            name.count = 0;
            buffer_add_text(&name, buffer_text(&walk->script));
        }
        if (name.count)
            buffer_add_text(&name, ".");
    }
    buffer_add_text(&name, buffer_text(&own));
    report->type_rows[index] = map_number(&report->types, buffer_text(&name));
    vec_done(&own);
    vec_done(&name);
    return report->type_rows[index];
}

static bool add_step(HeapWalk *walk, PathKey key, Buffer *out)
{
    static const char *const TEXTS[STEP_REST + 1] = {
        [STEP_FRAME] = ".<locals>",        [STEP_ATTRIBUTE] = ".",        [STEP_MEMBER] = ".",
        [STEP_DEFAULTS] = ".__defaults__", [STEP_CLOSURE] = ".<closure>", [STEP_ITEM] = "[*]",
        [STEP_KEY] = ".keys()[*]",         [STEP_FIELD] = ".<field>",
    };
    if (key.step == STEP_ROOT) {
        buffer_add_text(out, walk->paths.root_names.items + key.name);
        return true;
    }
    if (key.step == STEP_FRAME) {
        if (!heap_has_shape(&walk->types, key.name, SHAPE_CODE))
            return false;
        walk_add_module_name(walk, walk_word(walk, key.name, walk->layout->code.filename), out);
        buffer_add_text(out, ".");
        if (!add_string(walk, walk_word(walk, key.name, walk->layout->code.name), out))
            return false;
    }
    if (!TEXTS[key.step])
        return false;
    buffer_add_text(out, TEXTS[key.step]);
    if (key.step == STEP_MEMBER)
        return heap_read_name(&walk->cache, key.name, out);
    return key.step != STEP_ATTRIBUTE || add_string(walk, key.name, out);
}

/* From its last frame, or else from its root. */
static bool spell_path(HeapWalk *walk, PathId id, Buffer *out)
{
    PathKey steps[PATH_STEP_LIMIT];
    size_t count = 0;
    do {
        steps[count] = walk->paths.paths.items[id].key;
        id = steps[count++].parent;
    } while (id != NO_INDEX && steps[count - 1].step != STEP_FRAME && count < COUNT_OF(steps));
    out->count = 0;
    while (count)
        if (!add_step(walk, steps[--count], out))
            return false;
    return true;
}

/* A variable, but not the next link of a chain; or an attribute of a container's items that is
 * itself a large container. */
static bool may_hold(const HeapPaths *paths, PathId id)
{
    const Path *path = heap_path(paths, id);
    Step step = paths->paths.items[id].key.step;
    if (step == STEP_FRAME)
        return !path->is_in_items;
    if (step != STEP_ATTRIBUTE && step != STEP_MEMBER && step != STEP_DEFAULTS)
        return false;
    bool is_link = path->type == heap_path(paths, paths->paths.items[id].key.parent)->type;
    return (!path->is_in_items && path->subjects == 1 && !is_link) ||
           path->most_entries >= MAX(path->subjects, LARGE_CONTAINER_ENTRIES);
}

/* Between the reading of a reference and of its object, the one may have been dropped and another
 * made in its place. */
static bool still_leads_there(HeapWalk *walk, const Path *path)
{
    if (!path->slot || path->is_in_items)
        return true;
    Address object = untagged(walk_word(walk, path->slot, 0));
    return object == path->object || (page_cache_is_writable(&walk->cache, object, 1) &&
                                      heap_type_of(&walk->types, object) == path->type);
}

/* Gives each path its holder: the nearest that may be one, and has enough that no other has. */
static void choose_holders(Report *report)
{
    HeapWalk *walk = report->walk;
    HeapPaths *paths = &walk->paths;
    uint64_t *bytes = alloc_zeroed(paths->paths.count, sizeof *bytes);
    for (size_t at = 0; at < paths->shares.count; at++)
        bytes[paths->shares.items[at].key.path] += paths->shares.items[at].value.bytes;
    for (PathId id = (PathId)paths->paths.count; id-- > 0;) {
        PathKey key = paths->paths.items[id].key;
        const Path *path = heap_path(paths, id);
        bool is_holder =
            key.step == STEP_ROOT || (bytes[id] >= LEAST_HOLDER_BYTES && may_hold(paths, id) &&
                                      still_leads_there(walk, path));
        report->holder_rows[id] = NO_INDEX;
        if (is_holder && spell_path(walk, id, &report->text)) {
            report->holder_rows[id] = map_number(&report->holders, buffer_text(&report->text));
            Total *holder = &report->holders.items[report->holder_rows[id]].value;
            bool has_type = path->type != NO_INDEX && (key.step != STEP_ROOT || path->object);
            holder->type = has_type ? type_row(report, path->type) : NO_INDEX;
            holder->entries += key.step == STEP_ROOT ? 0 : path->entries;
        } else {
            bytes[key.parent] += bytes[id];
            /* The entries of an lru_cache, say, are those of its dict. */
            Path *parent = heap_path(paths, key.parent);
            if (key.step == STEP_FIELD && !parent->entries)
                parent->entries = path->most_entries;
        }
    }
    for (PathId id = 0; id < paths->paths.count; id++)
        if (report->holder_rows[id] == NO_INDEX)
            report->holder_rows[id] = report->holder_rows[paths->paths.items[id].key.parent];
    free(bytes);
}

typedef struct {
    uint32_t index;
    Total total;
} Ranked;

typedef VEC(Ranked) Ranking;

static int compare_ranked(const void *left, const void *right)
{
    const Ranked *first = left;
    const Ranked *second = right;
    int order = COMPARE(second->total.bytes, first->total.bytes);
    return order ? order : COMPARE(first->index, second->index);
}

static Ranking rank(const Totals *totals, size_t limit)
{
    Ranking ranking = {0};
    for (uint32_t at = 0; at < totals->count; at++)
        if (totals->items[at].value.count)
            vec_push(&ranking, (Ranked){at, totals->items[at].value});
    vec_sort(&ranking, compare_ranked);
    ranking.count = MIN(ranking.count, limit);
    return ranking;
}

static InventoryRow *add_row(Inventory *inventory, InventoryRowKind kind, const Totals *totals,
                             const Ranked *ranked)
{
    uint32_t name = inventory_add_text(inventory, totals->items[ranked->index].key);
    vec_push(&inventory->rows, (InventoryRow){.kind = kind,
                                              .parent = NO_INDEX,
                                              .name = name,
                                              .count = ranked->total.count,
                                              .bytes = ranked->total.bytes,
                                              .extra = ranked->total.entries});
    return vec_last(&inventory->rows);
}

static void add_share(Total *total, Share share)
{
    total->count += share.count;
    total->bytes += share.bytes;
}

static void add_holders(Report *report)
{
    Inventory *inventory = report->inventory;
    Ranking holders = rank(&report->holders, HOLDER_ROWS);
    Totals **contents = alloc_zeroed(report->holders.count, sizeof(Totals *));
    for (size_t at = 0; at < holders.count; at++)
        contents[holders.items[at].index] = alloc_zeroed(1, sizeof(Totals));
    const HeapPaths *paths = &report->walk->paths;
    for (size_t at = 0; at < paths->shares.count; at++) {
        ShareKey key = paths->shares.items[at].key;
        Totals *types = contents[report->holder_rows[key.path]];
        if (types)
            add_share(map_slot(types, report->types.items[report->type_rows[key.type]].key),
                      paths->shares.items[at].value);
    }
    for (size_t at = 0; at < holders.count; at++) {
        const Ranked *holder = &holders.items[at];
        uint32_t parent = (uint32_t)inventory->rows.count;
        InventoryRow *row = add_row(inventory, ROW_HOLDER, &report->holders, holder);
        if (holder->total.type != NO_INDEX)
            row->detail =
                inventory_add_text(inventory, report->types.items[holder->total.type].key);
        Totals *types = contents[holder->index];
        Ranking largest = rank(types, CONTENT_ROWS);
        for (size_t index = 0; index < largest.count; index++)
            add_row(inventory, ROW_CONTENT, types, &largest.items[index])->parent = parent;
        vec_done(&largest);
        map_done(types);
        free(types);
    }
    free(contents);
    vec_done(&holders);
}

void walk_report(HeapWalk *walk, Inventory *inventory)
{
    const HeapPaths *paths = &walk->paths;
    size_t type_count = walk->types.types.count;
    Report report = {
        .walk = walk,
        .inventory = inventory,
        .type_rows = alloc_zeroed(type_count, sizeof *report.type_rows),
        .holder_rows = alloc_zeroed(paths->paths.count, sizeof *report.holder_rows),
    };
    memset(report.type_rows, 0xFF, type_count * sizeof *report.type_rows);
    page_cache_drop(&walk->cache, 0, (size_t)CACHED_PAGES * PAGE_BYTES);
    choose_holders(&report);
    for (size_t at = 0; at < paths->shares.count; at++) {
        ShareKey key = paths->shares.items[at].key;
        Share share = paths->shares.items[at].value;
        uint32_t type = type_row(&report, key.type);
        add_share(&report.types.items[type].value, share);
        add_share(&report.holders.items[report.holder_rows[key.path]].value, share);
        inventory->totals[TOTAL_COUNT] += share.count;
        inventory->totals[TOTAL_BYTES] += share.bytes;
    }
    inventory->totals[TOTAL_UNREAD] = walk->unread;

    Ranking types = rank(&report.types, TYPE_ROWS);
    for (size_t at = 0; at < types.count; at++)
        add_row(inventory, ROW_TYPE, &report.types, &types.items[at]);
    vec_done(&types);
    add_holders(&report);
    map_done(&report.types);
    map_done(&report.holders);
    free(report.type_rows);
    free(report.holder_rows);
    vec_done(&report.text);
}
