/* A set of addresses in a target, at one bit for each word. A zeroed one is empty. */
#pragma once

#include "base/map.h"
#include "target/memory.h"

enum {
    WORD_BYTES = 8,
    REGION_BYTES = 1 << 20,
    PAGE_BIT_WORDS = PAGE_BYTES / WORD_BYTES / 64, /* the uint64_ts that hold a page's bits */
    REGION_HINTS = 1024,
};

typedef struct {
    uint64_t number; /* its address / REGION_BYTES */
    uint64_t *bits;
} RegionHint;

typedef struct {
    MAP(uint64_t, uint64_t *) regions; /* by number; whole ones share `full` */
    uint64_t *full;
    RegionHint hints[REGION_HINTS];
} AddressSet;

void address_set_done(AddressSet *set); /* and leaves it empty */

/* The bits of a region, which is added if `create` is set; else NULL when it has none. */
uint64_t *address_set_region(AddressSet *set, uint64_t number, bool create);

/* The uint64_t that holds the address's bit; those of the rest of its region follow it. */
static inline uint64_t *address_set_bits(AddressSet *set, Address address, bool create)
{
    uint64_t number = address / REGION_BYTES;
    const RegionHint *hint = &set->hints[number % REGION_HINTS];
    uint64_t *bits =
        hint->bits && hint->number == number ? hint->bits : address_set_region(set, number, create);
    return bits ? bits + address % REGION_BYTES / WORD_BYTES / 64 : NULL;
}

static inline bool address_set_has(AddressSet *set, Address address)
{
    const uint64_t *bits = address_set_bits(set, address, false);
    return bits && *bits >> address / WORD_BYTES % 64 & 1;
}

/* Returns whether it was new. */
static inline bool address_set_add(AddressSet *set, Address address)
{
    uint64_t *bits = address_set_bits(set, address, true);
    uint64_t bit = UINT64_C(1) << address / WORD_BYTES % 64;
    bool is_new = !(*bits & bit);
    *bits |= bit;
    return is_new;
}

/* Not for one that was added with a range. */
static inline void address_set_remove(AddressSet *set, Address address)
{
    *address_set_bits(set, address, true) &= ~(UINT64_C(1) << address / WORD_BYTES % 64);
}

/* Adds every word that the range touches. */
void address_set_add_range(AddressSet *set, Address start, uint64_t size_bytes);

/* How much of the page is in the set, in the units of 16 bytes that allocators give out. */
size_t address_set_page_bytes(AddressSet *set, Address page);

/* Calls `visit` for each member, in rising order, until it returns false. The set must not change
 * meanwhile. */
void address_set_each(AddressSet *set, bool (*visit)(void *context, Address address),
                      void *context);
