/* A Memory that reads whole blocks and keeps them, for walks over many small objects that lie
 * close together. What it returns is as old as the block, so clear it before each walk. */
#pragma once

#include "base/map.h"
#include "target/memory.h"

enum {
    BLOCK_BYTES = 16384, /* a pool of Python's allocator; it costs little more than one word */
    CACHED_BLOCKS = 128,
    BLOCK_HINTS = 1024,
};

/* A part of a block. It is empty unless `start` is less than `end`. */
typedef struct {
    uint16_t start, end;
} BlockPart;

typedef struct {
    Address address;
    char *bytes;
    BlockPart held, used; /* `held` is empty when some is unmapped: reads then go to the source */
    uint32_t step;        /* its place in the route that is being noted, or NO_STEP */
    bool is_recent;
} Block;

/* The blocks that a walk needed, in order. A walk that recurs needs much the same again, so those
 * are fetched several to a system call, and only the parts that were used. Zero it at first. */
typedef struct {
    Address address;
    BlockPart used;
} BlockStep;

typedef struct {
    VEC(BlockStep) last, noted;
    size_t next;   /* in `last` */
    size_t strays; /* blocks in a row that it did not foresee */
} BlockRoute;

typedef struct {
    Memory memory;
    Memory *source;             /* borrowed */
    MAP(Address, size_t) slots; /* a block's address to its index */
    Block blocks[CACHED_BLOCKS];
    size_t loaded; /* since it was cleared; it also points at the next to be replaced, unless that
                      is recent */
    uint8_t hints[BLOCK_HINTS]; /* the index of a block, by the low bits of its number */
    BlockRoute *route;          /* borrowed, or NULL */
} BlockCache;

void block_cache_init(BlockCache *cache, Memory *source);
void block_cache_clear(BlockCache *cache);
void block_cache_done(BlockCache *cache);

/* Brackets one walk along the route. */
void block_cache_begin_route(BlockCache *cache, BlockRoute *route);
void block_cache_end_route(BlockCache *cache);
void block_route_done(BlockRoute *route);

/* The bytes themselves if the block holds them; else NULL. */
static inline const char *block_use(Block *block, size_t offset, size_t size_bytes)
{
    if (offset < block->held.start || offset >= block->held.end ||
        size_bytes > block->held.end - offset)
        return NULL;
    block->is_recent = true;
    block->used.start = (uint16_t)MIN(block->used.start, offset);
    block->used.end = (uint16_t)MAX(block->used.end, offset + size_bytes);
    return block->bytes + offset;
}

/* The bytes themselves if they are at hand, valid until the next read; else NULL. */
static inline const char *block_cache_peek(BlockCache *cache, Address address, size_t size_bytes)
{
    Block *block = &cache->blocks[cache->hints[address / BLOCK_BYTES % BLOCK_HINTS]];
    size_t offset = address % BLOCK_BYTES;
    return block->address == address - offset ? block_use(block, offset, size_bytes) : NULL;
}
