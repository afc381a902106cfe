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

/* Open addressing with linear probing, at most half full. */
typedef struct MapBucket {
    uint32_t hash; /* never 0 in a bucket that is used */
    uint32_t item;
} Bucket;

static inline char *item_at(const MapCore *map, MapShape shape, size_t item)
{
    return (char *)map->items + item * shape.item_bytes;
}

static inline char *text_of(const void *key)
{
    return *(char *const *)key;
}

static inline uint64_t word_of(const void *key)
{
    uint64_t word;
    memcpy(&word, key, sizeof word);
    return word;
}

static inline uint32_t hash_of(MapShape shape, const void *key)
{
    uint32_t hash = shape.key_bytes ? hash_for_bucket(key, shape.key_bytes)
                                    : hash_for_bucket(text_of(key), strlen(text_of(key)));
    return hash | 1U << 31;
}

static inline bool keys_equal(MapShape shape, const char *left, const char *right)
{
    if (shape.key_bytes < sizeof(uint64_t))
        return shape.key_bytes ? memcmp(left, right, shape.key_bytes) == 0
                               : strcmp(text_of(left), text_of(right)) == 0;
    size_t last = shape.key_bytes - sizeof(uint64_t);
    uint64_t differences = word_of(left + last) ^ word_of(right + last);
    for (size_t at = 0; at < last; at += sizeof(uint64_t))
        differences |= word_of(left + at) ^ word_of(right + at);
    return !differences;
}

/* Where the key is, or where it would go. */
static inline Bucket *probe(const MapCore *map, MapShape shape, const void *key, uint32_t hash)
{
    size_t mask = 2 * map->capacity - 1;
    for (size_t at = hash & mask;; at = (at + 1) & mask) {
        Bucket *bucket = &map->buckets[at];
        if (!bucket->hash ||
            (bucket->hash == hash && keys_equal(shape, item_at(map, shape, bucket->item), key)))
            return bucket;
    }
}

static void grow(MapCore *map, MapShape shape)
{
    size_t capacity = map->capacity ? 2 * map->capacity : 8;
    size_t mask = 2 * capacity - 1;
    Bucket *buckets = alloc_zeroed(2 * capacity, sizeof *buckets);
    for (size_t old = 0; old < 2 * map->capacity; old++) {
        if (!map->buckets[old].hash)
            continue;
        size_t at = map->buckets[old].hash & mask;
        while (buckets[at].hash)
            at = (at + 1) & mask;
        buckets[at] = map->buckets[old];
    }
    free(map->buckets);
    map->buckets = buckets;
    map->items = alloc_resize(map->items, capacity, shape.item_bytes);
    map->capacity = capacity;
}

void *map_core_find(const MapCore *map, MapShape shape, const void *key)
{
    if (map->count == 0)
        return NULL;
    const Bucket *bucket = probe(map, shape, key, hash_of(shape, key));
    return bucket->hash ? item_at(map, shape, bucket->item) + shape.value_offset : NULL;
}

uint32_t map_core_number(MapCore *map, MapShape shape, const void *key)
{
    uint32_t hash = hash_of(shape, key);
    Bucket *bucket = map->capacity ? probe(map, shape, key, hash) : NULL;
    if (bucket && bucket->hash)
        return bucket->item;
    if (!bucket || map->count == map->capacity) {
        grow(map, shape);
        bucket = probe(map, shape, key, hash);
    }
    *bucket = (Bucket){hash, (uint32_t)map->count++};
    void *item = memset(item_at(map, shape, bucket->item), 0, shape.item_bytes);
    if (shape.key_bytes)
        memcpy(item, key, shape.key_bytes);
    else
        *(char **)item = alloc_string(text_of(key));
    return bucket->item;
}

void *map_core_slot(MapCore *map, MapShape shape, const void *key)
{
    uint32_t item = map_core_number(map, shape, key);
    return item_at(map, shape, item) + shape.value_offset;
}

bool map_core_add(MapCore *map, MapShape shape, const void *key)
{
    size_t count = map->count;
    return map_core_number(map, shape, key) == count;
}

/* Pulls back each later bucket that the gap would cut off from its home. */
static void close_gap(MapCore *map, size_t gap)
{
    size_t mask = 2 * map->capacity - 1;
    for (size_t at = (gap + 1) & mask; map->buckets[at].hash; at = (at + 1) & mask) {
        if (((at - map->buckets[at].hash) & mask) >= ((at - gap) & mask)) {
            map->buckets[gap] = map->buckets[at];
            gap = at;
        }
    }
    map->buckets[gap].hash = 0;
}

void map_core_remove(MapCore *map, MapShape shape, const void *key)
{
    Bucket *bucket = map->count ? probe(map, shape, key, hash_of(shape, key)) : NULL;
    if (!bucket || !bucket->hash)
        return;
    char *item = item_at(map, shape, bucket->item);
    const char *last = item_at(map, shape, --map->count);
    probe(map, shape, last, hash_of(shape, last))->item = bucket->item;
    close_gap(map, (size_t)(bucket - map->buckets));
    if (!shape.key_bytes)
        free(text_of(item));
    memmove(item, last, shape.item_bytes);
}

static void free_texts(const MapCore *map, MapShape shape)
{
    for (size_t at = 0; !shape.key_bytes && at < map->count; at++)
        free(text_of(item_at(map, shape, at)));
}

void map_core_clear(MapCore *map, MapShape shape)
{
    free_texts(map, shape);
    if (map->count)
        memset(map->buckets, 0, 2 * map->capacity * sizeof *map->buckets);
    map->count = 0;
}

void map_core_done(MapCore *map, MapShape shape)
{
    free_texts(map, shape);
    free(map->items);
    free(map->buckets);
    *map = (MapCore){0};
}

size_t map_core_size_bytes(const MapCore *map, MapShape shape)
{
    return map->capacity * (shape.item_bytes + 2 * sizeof *map->buckets);
}
