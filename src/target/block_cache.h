/* A Memory that reads whole blocks and keeps them, for walks over many small objects that lie
 * close together. What it returns is as old as the block, so clear it before each walk. */
#pragma once

#include "base/map.h"
#include "target/memory.h"

enum {
    BLOCK_BYTES = 16384, /* a pool of Python's allocator; it costs little more than one word */
    CACHED_BLOCKS = 128,
    BLOCK_HINTS = 256,
};

typedef struct {
    Address address;
    char *bytes;
    bool ok; /* false when some of it is unmapped: reads within it go to the source */
} Block;

typedef struct {
    Memory memory;
    Memory *source; /* borrowed */
    Map slots;      /* a block's address to its index */
    Block blocks[CACHED_BLOCKS];
    size_t loaded;              /* since it was cleared; the oldest block is replaced first */
    uint8_t hints[BLOCK_HINTS]; /* the index of a block, by the low bits of its number */
} BlockCache;

void block_cache_init(BlockCache *cache, Memory *source);
void block_cache_clear(BlockCache *cache);
void block_cache_done(BlockCache *cache);

/* The bytes themselves if they are at hand, valid until the next read; else NULL. */
static inline const char *block_cache_peek(const BlockCache *cache, Address address,
                                           size_t size_bytes)
{
    const Block *block = &cache->blocks[cache->hints[address / BLOCK_BYTES % BLOCK_HINTS]];
    size_t offset = address % BLOCK_BYTES;
    bool has =
        block->ok && block->address == address - offset && size_bytes <= BLOCK_BYTES - offset;
    return has ? block->bytes + offset : NULL;
}
