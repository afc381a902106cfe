/* Reads a process through a PageSource, and never a page that is swapped out or untouched. What it
 * returns is as old as its copy of the page, until page_cache_drop(). */
#pragma once

#include "base/map.h"
#include "target/pages.h"

enum { CACHED_PAGES = 8192, STATE_GROUP_PAGES = 256 };

typedef struct {
    int64_t read_ns;
    uint8_t states[STATE_GROUP_PAGES];
} StateGroup;

typedef struct {
    Memory memory;
    PageSource *source; /* borrowed */
    Extents extents;
    int64_t listed_ns;
    MAP(uint64_t, StateGroup) groups;
    Address last_loaded;
    uint64_t loads;
    Address *held; /* for each slot, its page's last address; 0 when it is empty */
    char *slots;   /* a page's slot is its number modulo CACHED_PAGES */
} PageCache;

void page_cache_init(PageCache *cache, PageSource *source);
void page_cache_done(PageCache *cache);

bool page_cache_load(PageCache *cache, Address address);
void page_cache_drop(PageCache *cache, Address address, size_t size_bytes);

/* The bytes from the address to the end of its page, valid until the next call; or NULL. */
static inline const char *page_cache_peek(PageCache *cache, Address address)
{
    size_t offset = address % ((size_t)CACHED_PAGES * PAGE_BYTES);
    bool is_held = cache->held[offset / PAGE_BYTES] == (address | (PAGE_BYTES - 1));
    return is_held || page_cache_load(cache, address) ? cache->slots + offset : NULL;
}

/* An aligned word; 0 when it cannot be read. */
static inline uint64_t page_cache_word(PageCache *cache, Address address)
{
    const char *bytes = address % sizeof(uint64_t) ? NULL : page_cache_peek(cache, address);
    return bytes ? load_u64(bytes, 0) : 0;
}

/* Leaves zeros for what it cannot read, and returns whether it read all. */
bool page_cache_copy(PageCache *cache, Address address, void *into, size_t size_bytes);

/* Whether the range lay in private, writable memory when `extents` was last listed. */
bool page_cache_is_writable(const PageCache *cache, Address address, uint64_t size_bytes);
void page_cache_list_extents(PageCache *cache); /* again, unless that was done just now */
