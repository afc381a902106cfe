#include "base/ring.h"

#include <stdint.h>
#include <string.h>

#include "base/alloc.h"

/* Each side publishes its position with a release store, after it has finished with the bytes,
 * and reads the other's with an acquire load. Weakly ordered CPUs need both pairs. */

void ring_init(Ring *ring, size_t size_bytes)
{
    ring->bytes = alloc_zeroed(size_bytes, 1);
    ring->size_bytes = size_bytes;
    atomic_init(&ring->written, 0);
    atomic_init(&ring->consumed, 0);
}

void ring_done(Ring *ring)
{
    free(ring->bytes);
}

static void copy_in(Ring *ring, size_t position, const void *from, size_t size_bytes)
{
    size_t at = position & (ring->size_bytes - 1);
    size_t first = MIN(size_bytes, ring->size_bytes - at);
    memcpy(ring->bytes + at, from, first);
    memcpy(ring->bytes, (const char *)from + first, size_bytes - first);
}

static void copy_out(const Ring *ring, size_t position, void *into, size_t size_bytes)
{
    size_t at = position & (ring->size_bytes - 1);
    size_t first = MIN(size_bytes, ring->size_bytes - at);
    memcpy(into, ring->bytes + at, first);
    memcpy((char *)into + first, ring->bytes, size_bytes - first);
}

bool ring_write(Ring *ring, const void *record, size_t size_bytes)
{
    size_t written = atomic_load_explicit(&ring->written, memory_order_relaxed);
    size_t consumed = atomic_load_explicit(&ring->consumed, memory_order_acquire);
    uint32_t length = (uint32_t)size_bytes;
    if (sizeof length + size_bytes > ring->size_bytes - (written - consumed))
        return false;
    copy_in(ring, written, &length, sizeof length);
    copy_in(ring, written + sizeof length, record, size_bytes);
    atomic_store_explicit(&ring->written, written + sizeof length + length, memory_order_release);
    return true;
}

bool ring_read(Ring *ring, Buffer *record)
{
    size_t consumed = atomic_load_explicit(&ring->consumed, memory_order_relaxed);
    if (atomic_load_explicit(&ring->written, memory_order_acquire) == consumed)
        return false;
    uint32_t length;
    copy_out(ring, consumed, &length, sizeof length);
    vec_reserve(record, length);
    record->count = length;
    copy_out(ring, consumed + sizeof length, record->items, length);
    atomic_store_explicit(&ring->consumed, consumed + sizeof length + length, memory_order_release);
    return true;
}
