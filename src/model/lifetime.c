#include "model/lifetime.h"

#include "base/alloc.h"

Lifetime *lifetime_copy(const Lifetime *lifetime)
{
    Lifetime *copy = alloc_zeroed(1, sizeof *copy);
    atomic_init(&copy->references, 1);
    if (lifetime) {
        copy->start_ns = lifetime->start_ns;
        vec_copy(&copy->totals, &lifetime->totals);
    }
    return copy;
}

Lifetime *lifetime_retain(Lifetime *lifetime)
{
    if (lifetime)
        lifetime->references++;
    return lifetime;
}

void lifetime_release(Lifetime *lifetime)
{
    if (lifetime && --lifetime->references == 0) {
        vec_done(&lifetime->totals);
        free(lifetime);
    }
}
