#include "target/block_cache.h"

#include "base/alloc.h"
#include "base/vec.h"

enum {
    LARGEST_CACHED_BYTES = 4096,
    FETCHED_TOGETHER = 16,
    NEAR_STEPS = 48,
    FIRST_SEARCH_STRAYS = 4,
};

#define NO_STEP UINT32_MAX
#define CLEARING ((Address)1) /* a step at which the cache was cleared */

static const BlockPart WHOLE = {0, BLOCK_BYTES};

static void note_use(BlockCache *cache, Block *block)
{
    if (cache->route && block->step != NO_STEP)
        cache->route->noted.items[block->step].used = block->used;
    block->step = NO_STEP;
}

static Block *add_block(BlockCache *cache, Address address)
{
    for (; cache->loaded >= CACHED_BLOCKS && cache->blocks[cache->loaded % CACHED_BLOCKS].is_recent;
         cache->loaded++)
        cache->blocks[cache->loaded % CACHED_BLOCKS].is_recent = false;
    size_t index = cache->loaded % CACHED_BLOCKS;
    Block *block = &cache->blocks[index];
    if (cache->loaded++ >= CACHED_BLOCKS) {
        note_use(cache, block);
        map_remove(&cache->slots, block->address);
    }
    *block = (Block){.address = address,
                     .bytes = block->bytes ? block->bytes : alloc_resize(NULL, BLOCK_BYTES, 1),
                     .used = {BLOCK_BYTES, 0},
                     .is_recent = true,
                     .step = cache->route ? (uint32_t)cache->route->noted.count : NO_STEP};
    if (cache->route)
        vec_push(&cache->route->noted, (BlockStep){.address = address});
    *map_slot(&cache->slots, address) = index;
    cache->hints[address / BLOCK_BYTES % BLOCK_HINTS] = (uint8_t)index;
    return block;
}

static void load_whole(BlockCache *cache, Block *block)
{
    bool ok = memory_read(cache->source, block->address, block->bytes, BLOCK_BYTES);
    block->held = ok ? WHOLE : (BlockPart){0};
}

/* The block's place in the route, or its end. A walk that has strayed for a while looks further. */
static size_t find_step(BlockRoute *route, Address address)
{
    size_t count = route->last.count;
    bool is_lost = ++route->strays >= FIRST_SEARCH_STRAYS && !(route->strays & (route->strays - 1));
    size_t first = route->next - MIN(route->next, FETCHED_TOGETHER);
    for (size_t ahead = 0; ahead < (is_lost ? count : MIN(count, NEAR_STEPS)); ahead++) {
        size_t at = (first + ahead) % count;
        if (route->last.items[at].address == address) {
            route->strays = 0;
            return at;
        }
    }
    return count;
}

/* Returns the block, with those after it in the route; or NULL when the route does not have it. */
static Block *follow_route(BlockCache *cache, Address address)
{
    BlockRoute *route = cache->route;
    size_t at = route ? find_step(route, address) : 0;
    if (!route || at == route->last.count)
        return NULL;
    Range ranges[FETCHED_TOGETHER];
    Block *blocks[FETCHED_TOGETHER] = {0};
    size_t count = 0;
    for (size_t end = MIN(route->last.count, at + FETCHED_TOGETHER); at < end; at++) {
        BlockStep step = route->last.items[at];
        if (step.address == CLEARING)
            break;
        if (count && map_find(&cache->slots, step.address))
            continue;
        Block *block = blocks[count] = add_block(cache, step.address);
        block->held = step.used;
        ranges[count++] = (Range){.address = step.address + step.used.start,
                                  .into = block->bytes + step.used.start,
                                  .size_bytes = (size_t)(step.used.end - step.used.start)};
    }
    route->next = at;
    cache->source->read(cache->source, ranges, count);
    for (at = 0; at < count; at++)
        if (!ranges[at].ok)
            blocks[at]->held = (BlockPart){0};
    return blocks[0];
}

static const char *find_bytes(BlockCache *cache, Address address, size_t offset, size_t size_bytes)
{
    const size_t *known = map_find(&cache->slots, address);
    Block *block = known ? &cache->blocks[*known] : follow_route(cache, address);
    if (!block)
        load_whole(cache, block = add_block(cache, address));
    cache->hints[address / BLOCK_BYTES % BLOCK_HINTS] = (uint8_t)(block - cache->blocks);
    if (block->held.end && !block_use(block, offset, size_bytes))
        load_whole(cache, block);
    return block_use(block, offset, size_bytes);
}

static bool copy_from_blocks(BlockCache *cache, const Range *range)
{
    for (size_t done = 0; done < range->size_bytes;) {
        size_t offset = (range->address + done) % BLOCK_BYTES;
        size_t size_bytes = MIN(range->size_bytes - done, BLOCK_BYTES - offset);
        const char *bytes = find_bytes(cache, range->address + done - offset, offset, size_bytes);
        if (!bytes)
            return false;
        memcpy((char *)range->into + done, bytes, size_bytes);
        done += size_bytes;
    }
    return true;
}

static bool read_cached(Memory *memory, Range *ranges, size_t count)
{
    BlockCache *cache = (BlockCache *)memory;
    bool all = true;
    for (Range *range = ranges; range < ranges + count; range++) {
        const char *bytes = block_cache_peek(cache, range->address, range->size_bytes);
        if (bytes)
            memcpy(range->into, bytes, range->size_bytes);
        range->ok = bytes ||
                    (range->size_bytes <= LARGEST_CACHED_BYTES && copy_from_blocks(cache, range)) ||
                    cache->source->read(cache->source, range, 1);
        all = all && range->ok;
    }
    memory->fatal_errno = cache->source->fatal_errno;
    return all;
}

void block_cache_init(BlockCache *cache, Memory *source)
{
    *cache = (BlockCache){.memory = {.read = read_cached, .pid = source->pid}, .source = source};
}

void block_cache_clear(BlockCache *cache)
{
    map_clear(&cache->slots);
    for (size_t at = 0; at < MIN(cache->loaded, CACHED_BLOCKS); at++) {
        note_use(cache, &cache->blocks[at]);
        cache->blocks[at].held = (BlockPart){0};
    }
    cache->loaded = 0;
    if (cache->route)
        vec_push(&cache->route->noted, (BlockStep){CLEARING, WHOLE});
}

void block_cache_done(BlockCache *cache)
{
    map_done(&cache->slots);
    for (size_t at = 0; at < CACHED_BLOCKS; at++)
        free(cache->blocks[at].bytes);
}

void block_cache_begin_route(BlockCache *cache, BlockRoute *route)
{
    route->next = route->strays = route->noted.count = 0;
    cache->route = route;
}

void block_cache_end_route(BlockCache *cache)
{
    BlockRoute *route = cache->route;
    for (size_t at = 0; at < MIN(cache->loaded, CACHED_BLOCKS); at++)
        note_use(cache, &cache->blocks[at]);
    route->last.count = 0;
    for (size_t at = 0; at < route->noted.count; at++)
        if (route->noted.items[at].used.start < route->noted.items[at].used.end)
            vec_push(&route->last, route->noted.items[at]);
    cache->route = NULL;
}

void block_route_done(BlockRoute *route)
{
    vec_done(&route->last);
    vec_done(&route->noted);
}
