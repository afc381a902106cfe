#include "model/counters.h"

_Static_assert(COUNTER_COUNT <= 64, "Flaws has one bit for each counter");

const CounterInfo COUNTER_INFO[COUNTER_COUNT] = {
#define X(id, key, is_loss, words) {key, is_loss, words},
    COUNTERS(X)
#undef X
};

void counters_add(Counters *total, const Counters *more)
{
    for (int counter = 0; counter < COUNTER_COUNT; counter++)
        total->of[counter] += more->of[counter];
}
