/* Proof that what was pieced together from many reads was so at one moment.
 *
 * A reader notes each field that its result rests on. They are then read again, all in one system
 * call, which takes less time than the target needs to turn its event loop. */
#pragma once

#include "cpython/objects.h"

typedef struct {
    Address address;
    uint64_t value;
    uint32_t range;
    uint8_t size_bytes; /* at most 8 */
    bool holds;         /* set by witnesses_check() */
} Witness;

typedef struct {
    VEC(Witness) of;
    VEC(Range) ranges;
    Buffer copies;
} Witnesses;

/* Notes a field of a structure that has been copied. This and the next accept NULL `witnesses`. */
static inline void witness_field(Witnesses *witnesses, Address base, const void *copy,
                                 Offset offset, size_t size_bytes)
{
    if (!witnesses)
        return;
    uint64_t value = 0;
    memcpy(&value, (const char *)copy + offset, size_bytes);
    vec_push(&witnesses->of, (Witness){.address = base + (Address)offset,
                                       .value = value,
                                       .size_bytes = (uint8_t)size_bytes});
}

/* Reads and notes a word. An address of 0 gives 0, and is no failure. */
static inline uint64_t witness_word(Witnesses *witnesses, Objects *objects, Address address)
{
    if (!address)
        return 0;
    uint64_t word = object_word(objects, address, 0);
    witness_field(witnesses, address, &word, 0, sizeof word);
    return word;
}

/* A hash of those from `first` on. */
uint64_t witnesses_hash(const Witnesses *witnesses, size_t first);

void witnesses_check(Witnesses *witnesses, Memory *memory);
bool witnesses_hold(const Witnesses *witnesses, size_t first, size_t end);
void witnesses_done(Witnesses *witnesses);
