/* A hash map from 64-bit keys to 64-bit values, and the hash functions. A zeroed Map is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t key, value;
} MapEntry;

typedef struct {
    MapEntry *entries;
    bool *used;
    size_t count, capacity;
} Map;

/* Pointers to values hold until the next map_slot() or map_remove(). */
uint64_t *map_find(const Map *map, uint64_t key); /* NULL when absent */
uint64_t *map_slot(Map *map, uint64_t key);       /* adds the key, with value 0, when absent */
void map_remove(Map *map, uint64_t key);
void map_clear(Map *map);
void map_done(Map *map);

/* for (size_t at = 0; (entry = map_next(map, &at));) */
MapEntry *map_next(const Map *map, size_t *position);

static inline uint64_t pair_key(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

static inline uint64_t hash_word(uint64_t seed, uint64_t word)
{
    uint64_t mixed = (seed * 0xD6E8FEB86659FD93U + word + 1) * 0x9E3779B97F4A7C15U;
    mixed = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93U;
    return mixed ^ mixed >> 32;
}

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size_bytes);
