/* What is left of the segments that the history has evicted: a bounded list of totals.
 * Immutable while it is shared, which is by count. */
#pragma once

#include <stdatomic.h>

#include "model/sample.h"
#include "model/symbols.h"

/* The lightest totals lose their process and thread, which are then 0, and at last their stack. */
typedef struct {
    ThreadId tid;
    ProcessKey process;
    StackId stack;
    States states;
    bool is_main;
    bool is_idle; /* in a wait for work */
    int64_t count, weight_ns;
} LifetimeTotal;

typedef struct {
    atomic_int references;
    int64_t start_ns; /* of the first segment */
    VEC(LifetimeTotal) totals;
} Lifetime;

Lifetime *lifetime_copy(const Lifetime *lifetime); /* of NULL: an empty one */
Lifetime *lifetime_retain(Lifetime *lifetime);     /* both accept NULL */
void lifetime_release(Lifetime *lifetime);
