#include "cpython/heap/census.h"

#include "cpython/heap/walk.h"
#include "cpython/interpreters.h"
#include "cpython/strings.h"

enum { MODULE_NAME_LIMIT = 200, MODULE_LIMIT = 1 << 17 };

static void add_module(HeapWalk *walk, Address module, const char *name)
{
    if (!walk_is_new(walk, module))
        return;
    PathId root = heap_paths_add_root(&walk->paths, name);
    heap_path(&walk->paths, root)->object = module;
    walk_add(walk, (Reference){module, root, 0});
}

/* A module moves to the end of sys.modules as its import ends. So one that defines an object comes
 * before those that import it, but for __main__, which is therefore put last. */
static void add_modules(HeapWalk *walk, const InterpreterEntry *interpreter)
{
    DictEntries modules = {0};
    Buffer name = {0};
    Address main = 0;
    walk->objects.failed = false;
    dict_read(&walk->objects,
              walk_word(walk, interpreter->address, walk->layout->interpreter.modules), &modules);
    for (size_t at = 0; at < MIN(modules.count, MODULE_LIMIT); at++) {
        const DictEntry *entry = &modules.items[at];
        name.count = 0;
        if (string_read(walk->layout, &walk->cache.memory, entry->key, MODULE_NAME_LIMIT, &name) ==
            READ_FAILED)
            continue;
        if (strcmp(buffer_text(&name), "__main__") == 0)
            main = entry->value;
        else if (entry->value != main) /* multiprocessing gives it a second name */
            add_module(walk, entry->value, buffer_text(&name));
    }
    name.count = 0;
    walk->objects.failed = false;
    walk_add_module_name(walk, attribute_get(&walk->objects, main, "__file__"), &name);
    add_module(walk, main, name.count ? buffer_text(&name) : "__main__");
    if (!walk->script.count)
        buffer_add_text(&walk->script, buffer_text(&name));
    vec_done(&name);
    vec_done(&modules);
}

static void add_frames(HeapWalk *walk, const InterpreterEntry *interpreter, PathId root)
{
    ThreadList threads = {0};
    interpreter_read_threads(walk->layout, &walk->cache.memory, interpreter, &threads);
    for (size_t at = threads.count; at-- > 0;)
        walk_thread_frames(walk, threads.items[at].address, root);
    vec_done(&threads);
}

static void walk_from_roots(HeapWalk *walk, const Runtime *runtime)
{
    InterpreterList interpreters = {0};
    interpreters_read(runtime, &walk->cache.memory, &interpreters);
    for (size_t at = interpreters.count; at-- > 0;)
        add_modules(walk, &interpreters.items[at]);
    walk_drain(walk);

    PathId threads = heap_paths_add_root(&walk->paths, "(threads)");
    page_cache_drop(&walk->cache, 0, (size_t)CACHED_PAGES * PAGE_BYTES);
    interpreters_read(runtime, &walk->cache.memory, &interpreters);
    for (size_t at = interpreters.count; at-- > 0;)
        add_frames(walk, &interpreters.items[at], threads);
    walk_drain(walk);
    walk_expand_postponed(walk);
    vec_done(&interpreters);
}

static void walk_free(HeapWalk *walk)
{
    page_cache_done(&walk->cache);
    objects_done(&walk->objects);
    heap_types_done(&walk->types);
    heap_paths_done(&walk->paths);
    address_set_done(&walk->covered);
    vec_done(&walk->queue);
    vec_done(&walk->postponed);
    vec_done(&walk->script);
    free(walk);
}

Inventory *heap_take_census(const Runtime *runtime, PageSource *pages, HeapPacer *pacer)
{
    HeapWalk *walk = alloc_zeroed(1, sizeof *walk);
    walk->layout = walk->types.layout = &runtime->layout;
    walk->pacer = pacer;
    walk->types.cache = &walk->cache;
    page_cache_init(&walk->cache, pages);
    objects_init(&walk->objects, walk->layout, &walk->cache.memory);

    Inventory *inventory = inventory_new(INVENTORY_HEAP);
    walk_from_roots(walk, runtime);
    PathId strays = heap_paths_add_root(&walk->paths, INVENTORY_NO_PATH);
    walk_sweep(walk, heap_paths_step(&walk->paths, strays, STEP_REST, 0), inventory);
    if (walk->is_abandoned) {
        inventory_release(inventory);
        inventory = NULL;
    } else {
        walk_report(walk, inventory);
    }
    walk_free(walk);
    return inventory;
}
