/* Random numbers that are the same in every run. */
#pragma once

#include "base/map.h"

static inline uint64_t seeded_next(uint64_t *state)
{
    return hash_word(1, (*state)++);
}
