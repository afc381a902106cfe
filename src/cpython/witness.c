#include "cpython/witness.h"

enum {
    SPAN_BYTES = 512,   /* fields this close share a range, which costs more than its bytes */
    RECENT_RANGES = 16, /* siblings share their parent's fields, if those are read just before */
};

uint64_t witnesses_hash(const Witnesses *witnesses, size_t first)
{
    uint64_t hash = 0;
    for (size_t at = first; at < witnesses->of.count; at++) {
        /* The two halves of one wide product mix as well as hash_word() does, at a third of its
         * cost. */
        __uint128_t product = (__uint128_t)(witnesses->of.items[at].address ^ 0x9E3779B97F4A7C15U) *
                              (witnesses->of.items[at].value ^ 0xD6E8FEB86659FD93U);
        hash += (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    return hash;
}

static size_t range_for(Witnesses *witnesses, Address address)
{
    size_t count = witnesses->ranges.count;
    for (size_t at = count; at && count - at < RECENT_RANGES; at--)
        if (address - witnesses->ranges.items[at - 1].address < SPAN_BYTES)
            return at - 1;
    vec_push(&witnesses->ranges, (Range){.address = address});
    return count;
}

static void plan_ranges(Witnesses *witnesses)
{
    witnesses->ranges.count = 0;
    for (size_t at = 0; at < witnesses->of.count; at++) {
        Witness *witness = &witnesses->of.items[at];
        witness->range = (uint32_t)range_for(witnesses, witness->address);
        Range *range = &witnesses->ranges.items[witness->range];
        range->size_bytes =
            MAX(range->size_bytes, witness->address - range->address + witness->size_bytes);
    }
}

void witnesses_check(Witnesses *witnesses, Memory *memory)
{
    if (!witnesses->of.count)
        return;
    plan_ranges(witnesses);
    memory_read_packed(memory, witnesses->ranges.items, witnesses->ranges.count,
                       &witnesses->copies);
    for (size_t at = 0; at < witnesses->of.count; at++) {
        Witness *witness = &witnesses->of.items[at];
        const Range *range = &witnesses->ranges.items[witness->range];
        const char *copy = (const char *)range->into + (witness->address - range->address);
        witness->holds = range->ok && memcmp(copy, &witness->value, witness->size_bytes) == 0;
    }
}

bool witnesses_hold(const Witnesses *witnesses, size_t first, size_t end)
{
    for (size_t at = first; at < end; at++)
        if (!witnesses->of.items[at].holds)
            return false;
    return true;
}

void witnesses_done(Witnesses *witnesses)
{
    vec_done(&witnesses->of);
    vec_done(&witnesses->ranges);
    vec_done(&witnesses->copies);
}
