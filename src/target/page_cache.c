#include "target/page_cache.h"

#include "base/clock.h"

enum { READ_AHEAD_PAGES = 4 };

#define FRESH_STATES_NS (50 * NS_PER_MS) /* a resident page may since have been swapped out */
#define FRESH_ABSENCE_NS (200 * NS_PER_US)
#define FRESH_EXTENTS_NS (10 * NS_PER_MS)
#define HIGHEST_ADDRESS (UINT64_C(1) << 57)

static bool read_ranges(Memory *memory, Range *ranges, size_t count)
{
    bool all = true;
    for (Range *range = ranges; range < ranges + count; range++) {
        range->ok =
            page_cache_copy((PageCache *)memory, range->address, range->into, range->size_bytes);
        all = all && range->ok;
    }
    return all;
}

void page_cache_init(PageCache *cache, PageSource *source)
{
    *cache = (PageCache){
        .memory = {.read = read_ranges},
        .source = source,
        .held = alloc_zeroed(CACHED_PAGES, sizeof *cache->held),
        .slots = alloc_resize(NULL, CACHED_PAGES, PAGE_BYTES),
    };
    page_cache_list_extents(cache);
}

void page_cache_done(PageCache *cache)
{
    vec_done(&cache->extents);
    map_done(&cache->groups);
    free(cache->held);
    free(cache->slots);
}

/* The page's state, followed by those of the rest of its group. */
static const uint8_t *states_from(PageCache *cache, uint64_t page_number)
{
    StateGroup *group = map_slot(&cache->groups, page_number / STATE_GROUP_PAGES);
    const uint8_t *state = &group->states[page_number % STATE_GROUP_PAGES];
    int64_t now_ns = clock_now_ns();
    if (now_ns - group->read_ns > (*state == PAGE_ABSENT ? FRESH_ABSENCE_NS : FRESH_STATES_NS)) {
        Address first = (page_number - page_number % STATE_GROUP_PAGES) * PAGE_BYTES;
        cache->source->read_states(cache->source, first, STATE_GROUP_PAGES, group->states);
        group->read_ns = now_ns;
    }
    return state;
}

bool page_cache_load(PageCache *cache, Address address)
{
    if (address < PAGE_BYTES || address >= HIGHEST_ADDRESS)
        return false;
    uint64_t number = address / PAGE_BYTES;
    Address page = number * PAGE_BYTES;
    size_t slot = number % CACHED_PAGES;
    const uint8_t *states = states_from(cache, number);
    size_t count = 1;
    size_t most = MIN(READ_AHEAD_PAGES, STATE_GROUP_PAGES - number % STATE_GROUP_PAGES);
    while (page == cache->last_loaded + PAGE_BYTES && count < most && *states == PAGE_ANONYMOUS &&
           states[count] == PAGE_ANONYMOUS)
        count++;

    PageSource *source = cache->source;
    char *into = cache->slots + slot * PAGE_BYTES;
    bool ok = *states == PAGE_ABSENT
                  ? source->read_absent(source, page, into)
                  : *states != PAGE_SWAPPED && source->read_resident(source, page, count, into);
    for (size_t at = 0; at < count; at++)
        cache->held[slot + at] = ok ? page + (at + 1) * PAGE_BYTES - 1 : 0;
    cache->last_loaded = page + (count - 1) * PAGE_BYTES;
    cache->loads += count;
    return ok;
}

void page_cache_drop(PageCache *cache, Address address, size_t size_bytes)
{
    size_t count = MIN((address % PAGE_BYTES + size_bytes - 1) / PAGE_BYTES + 1, CACHED_PAGES);
    for (size_t at = 0; at < count; at++)
        cache->held[(address / PAGE_BYTES + at) % CACHED_PAGES] = 0;
}

bool page_cache_copy(PageCache *cache, Address address, void *into, size_t size_bytes)
{
    bool all = true;
    for (size_t done = 0, piece; done < size_bytes; done += piece) {
        piece = MIN(size_bytes - done, PAGE_BYTES - (address + done) % PAGE_BYTES);
        const char *bytes = page_cache_peek(cache, address + done);
        if (bytes)
            memcpy((char *)into + done, bytes, piece);
        else
            memset((char *)into + done, 0, piece);
        all = all && bytes;
    }
    return all;
}

bool page_cache_is_writable(const PageCache *cache, Address address, uint64_t size_bytes)
{
    size_t low = BISECT(at, cache->extents.count, cache->extents.items[at].end <= address);
    return low < cache->extents.count && cache->extents.items[low].start <= address &&
           size_bytes <= cache->extents.items[low].end - address;
}

void page_cache_list_extents(PageCache *cache)
{
    if (clock_now_ns() - cache->listed_ns < FRESH_EXTENTS_NS)
        return;
    cache->source->list_extents(cache->source, &cache->extents);
    cache->listed_ns = clock_now_ns();
}
