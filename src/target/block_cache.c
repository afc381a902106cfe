#include "target/block_cache.h"

#include "base/alloc.h"
#include "base/vec.h"

enum { LARGEST_CACHED_BYTES = 4096 };

static size_t load_block(BlockCache *cache, Address address)
{
    size_t index = cache->loaded % CACHED_BLOCKS;
    Block *block = &cache->blocks[index];
    if (cache->loaded++ >= CACHED_BLOCKS)
        map_remove(&cache->slots, block->address);
    if (!block->bytes)
        block->bytes = alloc_resize(NULL, BLOCK_BYTES, 1);
    block->address = address;
    block->ok = memory_read(cache->source, address, block->bytes, BLOCK_BYTES);
    *map_slot(&cache->slots, address) = index;
    return index;
}

static const Block *block_at(BlockCache *cache, Address address)
{
    const uint64_t *known = map_find(&cache->slots, address);
    size_t index = known ? *known : load_block(cache, address);
    cache->hints[address / BLOCK_BYTES % BLOCK_HINTS] = (uint8_t)index;
    return &cache->blocks[index];
}

static bool copy_from_blocks(BlockCache *cache, const Range *range)
{
    for (size_t done = 0; done < range->size_bytes;) {
        size_t offset = (range->address + done) % BLOCK_BYTES;
        const Block *block = block_at(cache, range->address + done - offset);
        if (!block->ok)
            return false;
        size_t size_bytes = MIN(range->size_bytes - done, BLOCK_BYTES - offset);
        memcpy((char *)range->into + done, block->bytes + offset, size_bytes);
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
    for (size_t at = 0; at < MIN(cache->loaded, CACHED_BLOCKS); at++)
        cache->blocks[at].ok = false;
    cache->loaded = 0;
}

void block_cache_done(BlockCache *cache)
{
    map_done(&cache->slots);
    for (size_t at = 0; at < CACHED_BLOCKS; at++)
        free(cache->blocks[at].bytes);
}
