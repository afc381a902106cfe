#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "base/map.h"
#include "tests/unit/seeded.h"

enum { KEYS = 300 };

typedef MAP(uint64_t, uint64_t) Words;

/* 0, values like addresses, and the largest. */
static uint64_t key_of(size_t index)
{
    return index == KEYS - 1 ? UINT64_MAX : (uint64_t)index << 12;
}

/* In the model, 0 means absent. */
static void assert_same(const Words *map, const uint64_t model[KEYS])
{
    size_t count = 0;
    uint64_t sum = 0;
    for (size_t index = 0; index < KEYS; index++) {
        const uint64_t *value = map_find(map, key_of(index));
        assert_int_equal(value != NULL, model[index] != 0);
        assert_int_equal(value ? *value : 0, model[index]);
        count += model[index] != 0;
        sum += model[index];
    }
    assert_int_equal(map->count, count);
    for (size_t at = 0; at < map->count; at++)
        sum -= map->items[at].value;
    assert_int_equal(sum, 0);
}

static void a_map_behaves_as_an_array_does(void **state)
{
    (void)state;
    Words map = {0};
    uint64_t model[KEYS] = {0};
    uint64_t seed = 0;
    for (int step = 0; step < 8000; step++) {
        assert_same(&map, model);
        size_t index = seeded_next(&seed) % KEYS;
        uint64_t choice = seeded_next(&seed) % 2000;
        if (choice == 0) {
            map_clear(&map);
            memset(model, 0, sizeof model);
        } else if (choice < 700) {
            map_remove(&map, key_of(index));
            model[index] = 0;
        } else {
            *map_slot(&map, key_of(index)) += choice;
            model[index] += choice;
        }
    }
    map_done(&map);
}

/* Among so many keys, some share the 31 bits of hash that a bucket holds. */
static void keys_with_one_hash_stay_apart(void **state)
{
    (void)state;
    typedef struct MAP_KEY {
        uint8_t low;
        uint64_t high;
    } Key;
    SET(Key) keys = {0};
    for (int pass = 0; pass < 2; pass++)
        for (uint32_t at = 0; at < 300000; at++)
            assert_int_equal(map_number(&keys, (Key){(uint8_t)at, at >> 8}), at);
    assert_false(map_add(&keys, (Key){1, 1}));
    assert_true(map_add(&keys, (Key){1, UINT64_MAX}));
    map_done(&keys);
}

static void a_text_key_is_copied_and_compared_by_content(void **state)
{
    (void)state;
    MAP(const char *, int) numbers = {0};
    char text[16];
    for (int at = 0; at < 200; at++) {
        snprintf(text, sizeof text, "key %d", at % 100);
        *map_slot(&numbers, text) += at;
    }
    map_remove(&numbers, "key 3");
    assert_int_equal(numbers.count, 99);
    assert_null(map_find(&numbers, "key 3"));
    assert_string_equal(numbers.items[3].key, "key 99");
    assert_int_equal(*map_slot(&numbers, "key 99"), 99 + 199);
    map_done(&numbers);
}

static void every_bit_and_the_length_change_a_hash(void **state)
{
    (void)state;
    Words seen = {0};
    uint8_t bytes[20] = {0};
    for (size_t size_bytes = 0; size_bytes <= sizeof bytes; size_bytes++) {
        assert_int_equal((*map_slot(&seen, hash_bytes(0, bytes, size_bytes)))++, 0);
        for (size_t bit = 0; bit < 8 * size_bytes; bit++) {
            bytes[bit / 8] = (uint8_t)(1U << bit % 8);
            assert_int_equal((*map_slot(&seen, hash_bytes(0, bytes, size_bytes)))++, 0);
            bytes[bit / 8] = 0;
        }
    }
    map_done(&seen);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_behaves_as_an_array_does),
        cmocka_unit_test(keys_with_one_hash_stay_apart),
        cmocka_unit_test(a_text_key_is_copied_and_compared_by_content),
        cmocka_unit_test(every_bit_and_the_length_change_a_hash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
