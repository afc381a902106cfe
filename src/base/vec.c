#include "base/vec.h"

#include <string.h>

#include "base/alloc.h"

void *vec_reallocate(void *items, size_t *capacity, size_t wanted, size_t item_bytes)
{
    *capacity = MAX(wanted, *capacity + *capacity / 2 + 4);
    return alloc_resize(items, *capacity, item_bytes);
}

void *vec_extended(void *items, size_t *count, size_t *capacity, size_t wanted, size_t item_bytes)
{
    char *grown = vec_grown(items, capacity, wanted, item_bytes);
    if (wanted > *count) {
        memset(grown + *count * item_bytes, 0, (wanted - *count) * item_bytes);
        *count = wanted;
    }
    return grown;
}
