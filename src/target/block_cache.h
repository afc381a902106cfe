/* A Memory that reads whole blocks and keeps them, for walks over many small objects that lie
 * close together. What it returns is as old as the block, so clear it before each walk. */
#pragma once

#include "base/map.h"
#include "target/memory.h"

enum { CACHED_BLOCKS = 128 };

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
    size_t loaded; /* since it was cleared; the oldest block is replaced first */
    const Block *latest;
} BlockCache;

void block_cache_init(BlockCache *cache, Memory *source);
void block_cache_clear(BlockCache *cache);
void block_cache_done(BlockCache *cache);
