#include "base/map.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size_bytes)
{
    uint64_t hash = hash_word(seed, size_bytes);
    for (size_t at = 0; at < size_bytes; at += sizeof hash) {
        uint64_t word = 0;
        if (size_bytes - at >= sizeof word)
            memcpy(&word, (const char *)bytes + at, sizeof word);
        else
            for (size_t last = size_bytes; last > at; last--)
                word = word << 8 | ((const uint8_t *)bytes)[last - 1];
        hash = hash_word(hash, word);
    }
    return hash;
}

static size_t home_of(const Map *map, uint64_t key)
{
    return hash_word(0, key) & (map->capacity - 1);
}

/* Where the key is, or where it would go. */
static size_t probe(const Map *map, uint64_t key)
{
    size_t at = home_of(map, key);
    while (map->used[at] && map->entries[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return at;
}

static void grow(Map *map)
{
    Map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->entries = alloc_zeroed(map->capacity, sizeof *map->entries);
    map->used = alloc_zeroed(map->capacity, sizeof *map->used);
    const MapEntry *entry;
    for (size_t position = 0; (entry = map_next(&old, &position));) {
        size_t at = probe(map, entry->key);
        map->entries[at] = *entry;
        map->used[at] = true;
    }
    map_done(&old);
}

uint64_t *map_find(const Map *map, uint64_t key)
{
    if (map->count == 0)
        return NULL;
    size_t at = probe(map, key);
    return map->used[at] ? &map->entries[at].value : NULL;
}

uint64_t *map_slot(Map *map, uint64_t key)
{
    if (map->count * 4 >= map->capacity * 3)
        grow(map);
    size_t at = probe(map, key);
    if (!map->used[at]) {
        map->entries[at] = (MapEntry){.key = key};
        map->used[at] = true;
        map->count++;
    }
    return &map->entries[at].value;
}

void map_remove(Map *map, uint64_t key)
{
    if (!map_find(map, key))
        return;
    /* Pull back each later entry that the gap would cut off from its home. */
    size_t mask = map->capacity - 1;
    size_t gap = probe(map, key);
    for (size_t at = (gap + 1) & mask; map->used[at]; at = (at + 1) & mask) {
        if (((at - home_of(map, map->entries[at].key)) & mask) >= ((at - gap) & mask)) {
            map->entries[gap] = map->entries[at];
            gap = at;
        }
    }
    map->used[gap] = false;
    map->count--;
}

void map_clear(Map *map)
{
    if (map->count)
        memset(map->used, 0, map->capacity * sizeof *map->used);
    map->count = 0;
}

void map_done(Map *map)
{
    free(map->entries);
    free(map->used);
    *map = (Map){0};
}

MapEntry *map_next(const Map *map, size_t *position)
{
    while (*position < map->capacity) {
        size_t at = (*position)++;
        if (map->used[at])
            return &map->entries[at];
    }
    return NULL;
}
