#include "model/lifetime.h"

#include "base/alloc.h"

Lifetime *lifetime_copy(const Lifetime *lifetime)
{
    Lifetime *copy = alloc_zeroed(1, sizeof *copy);
    atomic_init(&copy->references, 1);
    if (lifetime) {
        size_t count = lifetime->totals.count;
        copy->totals.items = alloc_copy(lifetime->totals.items, count * sizeof(LifetimeTotal));
        copy->totals.count = copy->totals.capacity = count;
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
