#include "cpython/heap/paths.h"

enum {
    PATH_LIMIT = 400000,
    DEPTH_LIMIT = 24,
    ITEM_CHILD_LIMIT = 256, /* items may each have names of their own */
    REPEAT_LIMIT = 2,
};

void heap_paths_done(HeapPaths *paths)
{
    map_done(&paths->paths);
    map_done(&paths->shares);
    vec_done(&paths->root_names);
}

PathId heap_paths_add_root(HeapPaths *paths, const char *clean_name)
{
    PathKey key = {NO_INDEX, STEP_ROOT, buffer_pool_text(&paths->root_names, clean_name)};
    *map_slot(&paths->paths, key) = (Path){.type = NO_INDEX};
    return (PathId)paths->paths.count - 1;
}

/* As in a linked list or a tree. */
static bool is_recursive(const HeapPaths *paths, PathKey key)
{
    int repeats = 0;
    for (PathId id = key.parent; id != NO_INDEX; id = paths->paths.items[id].key.parent)
        repeats += key.name && paths->paths.items[id].key.name == key.name;
    return repeats >= REPEAT_LIMIT;
}

static PathId find_or_add(HeapPaths *paths, PathKey key)
{
    Path parent = *heap_path(paths, key.parent);
    if (!map_find(&paths->paths, key) &&
        (paths->paths.count >= PATH_LIMIT || parent.depth >= DEPTH_LIMIT ||
         (parent.is_in_items && parent.child_count >= ITEM_CHILD_LIMIT) ||
         is_recursive(paths, key)))
        key = (PathKey){key.parent, STEP_REST, 0};
    size_t count = paths->paths.count;
    PathId id = map_number(&paths->paths, key);
    if (id == count) {
        heap_path(paths, key.parent)->child_count++;
        *heap_path(paths, id) = (Path){
            .type = NO_INDEX,
            .depth = (uint8_t)(parent.depth + 1),
            .is_in_items = parent.is_in_items || key.step == STEP_ITEM || key.step == STEP_KEY,
        };
    }
    return id;
}

PathId heap_paths_step(HeapPaths *paths, PathId parent, Step step, Address name)
{
    Step last = paths->paths.items[parent].key.step;
    if (last == STEP_REST || (last == STEP_FIELD && step == STEP_FIELD))
        return parent;
    PathId *hint = &paths->hints[(parent * 61 + step + name / 16 * 7) % PATH_HINTS];
    const PathKey *known = &paths->paths.items[*hint].key;
    if (known->parent != parent || known->step != step || known->name != name)
        *hint = find_or_add(paths, (PathKey){parent, step, name});
    return *hint;
}

Share *heap_paths_share(HeapPaths *paths, PathId path, uint32_t type)
{
    uint32_t *last = &heap_path(paths, path)->last_share;
    if (!paths->shares.count || paths->shares.items[*last].key.path != path ||
        paths->shares.items[*last].key.type != type)
        *last = map_number(&paths->shares, (ShareKey){path, type});
    return &paths->shares.items[*last].value;
}
