/* Typed hash maps that compare their keys, and the hash functions.
 *
 *     typedef struct MAP_KEY { int32_t pid; StackId stack; } SiteKey;
 *     MAP(SiteKey, int64_t) times = {0};
 *     *map_slot(&times, (SiteKey){pid, stack}) += weight_ns;
 *     for (size_t at = 0; at < times.count; at++)
 *         ... times.items[at].key, times.items[at].value ...
 *     map_done(&times);
 *
 * A key is an integer, a pointer, a MAP_KEY struct of those, or a `const char *`, which stands for
 * its text: the map then keeps a copy. A zeroed map is empty. `items` is in the order of adding,
 * until map_remove() moves the last item into a gap. Adding and removing move the items. The macros
 * evaluate each argument once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Keys are compared byte for byte, so they must have no padding, nor members that have any. */
#define MAP_KEY __attribute__((packed))

/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot be parenthesised */
#define MAP(Key, Value)                                                                            \
    union {                                                                                        \
        MapCore core;                                                                              \
        struct {                                                                                   \
            struct {                                                                               \
                Key key;                                                                           \
                Value value;                                                                       \
                _Static_assert(__builtin_classify_type(*(Key *)0) != 12 || _Alignof(Key) == 1,     \
                               "declare a key that is a struct with MAP_KEY");                     \
            } * items;                                                                             \
            size_t count;                                                                          \
        };                                                                                         \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define SET(Key) MAP(Key, bool)

/* A pointer to the key's value, or NULL. */
#define map_find(map, ...)                                                                         \
    ((MAP_VALUE(map) *)map_core_find(&(map)->core, MAP_SHAPE(map), MAP_ARG(map, __VA_ARGS__)))

/* A pointer to the key's value, which is zeroed if the key is new. */
#define map_slot(map, ...)                                                                         \
    ((MAP_VALUE(map) *)map_core_slot(&(map)->core, MAP_SHAPE(map), MAP_ARG(map, __VA_ARGS__)))

/* The key's position in `items`. A new key is added at the end, so its position is the old count:
 * this numbers keys densely, and indexes an array that grows beside the map. */
#define map_number(map, ...)                                                                       \
    map_core_number(&(map)->core, MAP_SHAPE(map), MAP_ARG(map, __VA_ARGS__))

/* As map_number(), and quicker where keys mostly come in the order in which they were added. The
 * key must be an integer. `next` is a size_t that the caller keeps for this, at first 0. */
#define map_number_in_order(map, next, wanted)                                                     \
    __extension__({                                                                                \
        __typeof__(map) map_ = (map);                                                              \
        size_t *next_ = (next);                                                                    \
        uint64_t key_ = (wanted);                                                                  \
        if (*next_ >= map_->count || map_->items[*next_].key != key_)                              \
            *next_ = map_number(map_, key_);                                                       \
        (*next_)++;                                                                                \
    })

/* Adds the key if it is absent, and returns whether it was. */
#define map_add(map, ...) map_core_add(&(map)->core, MAP_SHAPE(map), MAP_ARG(map, __VA_ARGS__))

#define map_remove(map, ...)                                                                       \
    map_core_remove(&(map)->core, MAP_SHAPE(map), MAP_ARG(map, __VA_ARGS__))
#define map_clear(map) map_core_clear(&(map)->core, MAP_SHAPE(map)) /* keeps its memory */
#define map_done(map) map_core_done(&(map)->core, MAP_SHAPE(map))
#define map_size_bytes(map) map_core_size_bytes(&(map)->core, MAP_SHAPE(map)) /* without texts */

static inline uint64_t hash_word(uint64_t seed, uint64_t word)
{
    uint64_t mixed = (seed * 0xD6E8FEB86659FD93U + word + 1) * 0x9E3779B97F4A7C15U;
    mixed = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93U;
    return mixed ^ mixed >> 32;
}

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size_bytes);

/* Quicker and weaker: to choose a bucket, where the keys are then compared. */
static inline uint32_t hash_for_bucket(const void *key, size_t size_bytes)
{
    const uint8_t *bytes = key;
    uint64_t hash = size_bytes;
    uint64_t word = 0;
    for (size_t at = 0; at + sizeof word < size_bytes; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        hash = ((hash << 27 | hash >> 37) ^ word) * 0x9E3779B97F4A7C15U;
    }
    if (size_bytes >= sizeof word)
        memcpy(&word, bytes + size_bytes - sizeof word, sizeof word);
    else
        for (size_t at = 0; at < size_bytes; at++)
            word = word << 8 | bytes[at];
    return (uint32_t)hash_word(0, (hash << 27 | hash >> 37) ^ word);
}

static inline uint64_t pair_key(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* The rest serves the macros. */

typedef struct {
    void *items;
    size_t count, capacity;
    struct MapBucket *buckets; /* twice `capacity` of them */
} MapCore;

typedef struct {
    uint32_t item_bytes;
    uint16_t value_offset;
    uint16_t key_bytes; /* 0 for text */
} MapShape;

#define MAP_VALUE(map) __typeof__((map)->items->value)
#define MAP_ARG(map, ...) ((__typeof__((map)->items->key)[1]){__VA_ARGS__})
#define MAP_SHAPE(map)                                                                             \
    ((MapShape){sizeof(__typeof__(*(map)->items)), offsetof(__typeof__(*(map)->items), value),     \
                _Generic((map)->items->key, const char * : 0, char * : 0, default                  \
                         : sizeof(__typeof__((map)->items->key)))})

void *map_core_find(const MapCore *map, MapShape shape, const void *key);
void *map_core_slot(MapCore *map, MapShape shape, const void *key) __attribute__((returns_nonnull));
uint32_t map_core_number(MapCore *map, MapShape shape, const void *key);
bool map_core_add(MapCore *map, MapShape shape, const void *key);
void map_core_remove(MapCore *map, MapShape shape, const void *key);
void map_core_clear(MapCore *map, MapShape shape);
void map_core_done(MapCore *map, MapShape shape);
size_t map_core_size_bytes(const MapCore *map, MapShape shape);
