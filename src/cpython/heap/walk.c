#include "cpython/heap/walk.h"

enum {
    PAUSE_WORK = 4096,
    WIDEST_QUEUE = 1 << 18, /* beyond it the walk goes depth first, which needs little room */
    SMALL_BYTES = 2 * PAGE_BYTES,
};

bool walk_goes_on(HeapWalk *walk, uint32_t work)
{
    walk->work += work;
    if (walk->work >= PAUSE_WORK && !walk->is_abandoned) {
        walk->work = 0;
        walk->is_abandoned = !walk->pacer->pause(walk->pacer);
    }
    return !walk->is_abandoned;
}

bool walk_is_plausible(HeapWalk *walk, Address address, uint64_t size_bytes)
{
    if (size_bytes <= SMALL_BYTES && address_set_bits(&walk->covered, address, false))
        return true;
    if (page_cache_is_writable(&walk->cache, address, size_bytes))
        return true;
    page_cache_list_extents(&walk->cache);
    return page_cache_is_writable(&walk->cache, address, size_bytes);
}

void walk_add(HeapWalk *walk, Reference reference)
{
    if (!walk_is_new(walk, reference.object))
        return;
    if (!walk_is_plausible(walk, reference.object, 1)) {
        walk->unread++;
        return;
    }
    address_set_add(&walk->covered, reference.object);
    vec_push(&walk->queue, reference);
}

bool walk_take(HeapWalk *walk, Reference *reference)
{
    size_t waiting = walk->queue.count - walk->queue_start;
    if (walk->queue_start >= WIDEST_QUEUE || (!waiting && walk->queue_start)) {
        memmove(walk->queue.items, walk->queue.items + walk->queue_start,
                waiting * sizeof *reference);
        walk->queue.count = waiting;
        walk->queue_start = 0;
    }
    if (!waiting)
        return false;
    *reference =
        walk->queue.items[waiting > WIDEST_QUEUE ? --walk->queue.count : walk->queue_start++];
    return true;
}

void walk_follow(HeapWalk *walk, Address slot, PathId parent, Step step, Address name,
                 uint32_t flags)
{
    Address object = walk_word(walk, slot, 0);
    if (step != STEP_FIELD)
        object = untagged(object);
    if (!walk_is_new(walk, object))
        return;
    if (flags & REFERENCE_UNSURE && heap_type_of_unsure(&walk->types, object) == NO_INDEX)
        return;
    PathId id = heap_paths_step(&walk->paths, parent, step, name);
    Path *path = heap_path(&walk->paths, id);
    if (!path->slot) {
        path->slot = slot;
        path->object = object;
    }
    walk_add(walk, (Reference){object, id, flags});
}

void walk_follow_words(HeapWalk *walk, Address first, uint64_t count, PathId parent)
{
    for (uint64_t at = 0; at < count; at++)
        walk_follow(walk, first + at * sizeof first, parent, STEP_FIELD, 0, REFERENCE_UNSURE);
}

bool walk_add_buffer(HeapWalk *walk, Visit *visit, Address address, uint64_t size_bytes)
{
    if (!size_bytes)
        return true;
    if (!address || !walk_is_plausible(walk, address, size_bytes))
        return false;
    if (!address_set_has(&walk->covered, address)) {
        address_set_add_range(&walk->covered, address, size_bytes);
        visit->bytes += size_bytes;
    }
    return true;
}
