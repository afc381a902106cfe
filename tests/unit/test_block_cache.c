/* The block cache and its routes, over a memory whose every byte is known. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "target/block_cache.h"

enum { BASE = 1 << 20, BLOCKS = 3 * CACHED_BLOCKS, READ_BYTES = 24 };

typedef struct {
    Memory memory;
    uint64_t age;
    Address hole; /* a page that is unmapped */
    size_t calls, bytes;
} Source;

static uint8_t byte_at(const Source *source, Address address)
{
    return (uint8_t)hash_word(source->age, address);
}

static bool is_mapped(const Source *source, Address address, size_t size_bytes)
{
    return address >= source->hole + PAGE_BYTES || address + size_bytes <= source->hole;
}

static bool read_source(Memory *memory, Range *ranges, size_t count)
{
    Source *source = (Source *)memory;
    bool all = true;
    source->calls++;
    for (Range *range = ranges; range < ranges + count; range++) {
        all &= range->ok = is_mapped(source, range->address, range->size_bytes);
        source->bytes += range->size_bytes;
        for (size_t at = 0; range->ok && at < range->size_bytes; at++)
            ((uint8_t *)range->into)[at] = byte_at(source, range->address + at);
    }
    return all;
}

static void check_read(BlockCache *cache, Source *source, Address address)
{
    uint8_t bytes[READ_BYTES];
    bool ok = memory_read(&cache->memory, address, bytes, sizeof bytes);
    assert_int_equal(ok, is_mapped(source, address, sizeof bytes));
    for (size_t at = 0; ok && at < sizeof bytes; at++)
        assert_int_equal(bytes[at], byte_at(source, address + at));
}

static void change_all(BlockCache *cache, Source *source)
{
    source->age++;
    block_cache_clear(cache);
}

static void a_walk_that_recurs_takes_few_small_reads(void **state)
{
    (void)state;
    Source source = {.memory.read = read_source};
    BlockCache cache;
    BlockRoute route = {0};
    block_cache_init(&cache, &source.memory);
    for (int walk = 0; walk < 2; walk++) {
        source.calls = source.bytes = 0;
        block_cache_begin_route(&cache, &route);
        for (int pass = 0; pass < 2; pass++) {
            change_all(&cache, &source);
            for (Address block = 0; block < BLOCKS - 1; block++)
                check_read(&cache, &source, BASE + block * BLOCK_BYTES + 100);
        }
        block_cache_end_route(&cache);
    }
    assert_in_range(source.calls, 1, 2 * BLOCKS / 10);
    assert_int_equal(source.bytes, 2 * (BLOCKS - 1) * READ_BYTES);
    block_route_done(&route);
    block_cache_done(&cache);
}

static void a_walk_that_strays_reads_what_is_there_now(void **state)
{
    (void)state;
    Source source = {.memory.read = read_source};
    BlockCache cache;
    BlockRoute route = {0};
    block_cache_init(&cache, &source.memory);
    for (uint64_t walk = 0; walk < 4; walk++) {
        source.hole = BASE + walk * 9 * PAGE_BYTES;
        change_all(&cache, &source);
        block_cache_begin_route(&cache, &route);
        for (Address step = 0; step < BLOCKS; step++) {
            uint64_t chance = hash_word(walk, step);
            Address block = chance % 8 ? step : chance / 8 % BLOCKS;
            if (chance % 101 == 0)
                change_all(&cache, &source);
            check_read(&cache, &source, BASE + block * BLOCK_BYTES + (chance >> 32) % BLOCK_BYTES);
            check_read(&cache, &source, BASE + block * BLOCK_BYTES - 8);
        }
        block_cache_end_route(&cache);
    }
    block_route_done(&route);
    block_cache_done(&cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_walk_that_recurs_takes_few_small_reads),
        cmocka_unit_test(a_walk_that_strays_reads_what_is_there_now),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
