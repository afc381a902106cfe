#include "target/address_set.h"

enum { REGION_BIT_WORDS = REGION_BYTES / WORD_BYTES / 64 };

void address_set_done(AddressSet *set)
{
    for (size_t at = 0; at < set->regions.count; at++)
        if (set->regions.items[at].value != set->full)
            free(set->regions.items[at].value);
    map_done(&set->regions);
    free(set->full);
    memset(set, 0, sizeof *set);
}

uint64_t *address_set_region(AddressSet *set, uint64_t number, bool create)
{
    uint64_t **bits = create ? map_slot(&set->regions, number) : map_find(&set->regions, number);
    if (!bits)
        return NULL;
    if (!*bits)
        *bits = alloc_zeroed(REGION_BIT_WORDS, sizeof **bits);
    set->hints[number % REGION_HINTS] = (RegionHint){number, *bits};
    return *bits;
}

/* So that a buffer of many gigabytes takes no bits of its own. */
static bool add_new_region_whole(AddressSet *set, uint64_t number)
{
    if (map_find(&set->regions, number))
        return false;
    if (!set->full) {
        set->full = alloc_zeroed(REGION_BIT_WORDS, sizeof *set->full);
        memset(set->full, 0xFF, REGION_BIT_WORDS * sizeof *set->full);
    }
    *map_slot(&set->regions, number) = set->full;
    return true;
}

void address_set_add_range(AddressSet *set, Address start, uint64_t size_bytes)
{
    enum { REGION_WORDS = REGION_BYTES / WORD_BYTES };
    uint64_t end = (start + size_bytes + WORD_BYTES - 1) / WORD_BYTES;
    for (uint64_t word = start / WORD_BYTES; word < end;) {
        if (word % REGION_WORDS == 0 && end - word >= REGION_WORDS &&
            add_new_region_whole(set, word / REGION_WORDS)) {
            word += REGION_WORDS;
            continue;
        }
        uint64_t count = MIN(end - word, 64 - word % 64);
        *address_set_bits(set, word * WORD_BYTES, true) |= UINT64_MAX >> (64 - count) << word % 64;
        word += count;
    }
}

size_t address_set_page_bytes(AddressSet *set, Address page)
{
    const uint64_t *bits = address_set_bits(set, page, false);
    size_t pairs = 0;
    for (size_t at = 0; bits && at < PAGE_BIT_WORDS; at++)
        pairs += (size_t)__builtin_popcountll((bits[at] | bits[at] >> 1) & UINT64_MAX / 3);
    return pairs * 2 * WORD_BYTES;
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

void address_set_each(AddressSet *set, bool (*visit)(void *context, Address address), void *context)
{
    VEC(uint64_t) numbers = {0};
    for (size_t at = 0; at < set->regions.count; at++)
        vec_push(&numbers, set->regions.items[at].key);
    vec_sort(&numbers, compare_numbers);
    bool goes_on = true;
    for (size_t at = 0; at < numbers.count && goes_on; at++) {
        const uint64_t *bits = address_set_region(set, numbers.items[at], false);
        for (size_t index = 0; bits && index < REGION_BIT_WORDS; index++)
            for (uint64_t left = bits[index]; left && goes_on; left &= left - 1)
                goes_on =
                    visit(context, numbers.items[at] * REGION_BYTES +
                                       (index * 64 + (size_t)__builtin_ctzll(left)) * WORD_BYTES);
    }
    vec_done(&numbers);
}
