#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "tests/unit/seeded.h"

static void fixed_numbers_are_little_endian(void **state)
{
    (void)state;
    Cursor cursor = cursor_over("\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\xfd", 13);
    assert_int_equal(cursor_u8(&cursor), 1);
    assert_int_equal(cursor_u32(&cursor), 0x05040302);
    assert_int_equal(cursor_u64(&cursor), 0xfd0c0b0a09080706);
    assert_false(cursor.failed);
}

static void a_read_past_the_end_fails_every_later_one(void **state)
{
    (void)state;
    Cursor cursor = cursor_over("abc", 3);
    assert_int_equal(cursor_u32(&cursor), 0);
    assert_true(cursor.failed);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_int_equal(cursor_varint(&cursor), 0);
    assert_null(cursor_bytes(&cursor, 0));

    cursor = cursor_over("abc", 3);
    assert_null(cursor_bytes(&cursor, SIZE_MAX));
}

static void varints_are_leb128(void **state)
{
    (void)state;
    Buffer buffer = {0};
    buffer_add_varint(&buffer, 300);
    buffer_add_zigzag(&buffer, -2);
    buffer_add_zigzag(&buffer, INT64_MIN);
    assert_string_equal(buffer_text(&buffer),
                        "\xac\x02\x03\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01");
    vec_done(&buffer);

    Cursor endless = cursor_over("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01", 11);
    assert_int_equal(cursor_varint(&endless), 0);
    assert_true(endless.failed);
}

static void varints_of_every_length_come_back_or_fail_when_cut(void **state)
{
    (void)state;
    Buffer buffer = {0};
    uint64_t seed = 0;
    for (unsigned round = 0; round < 6400; round++) {
        uint64_t value = seeded_next(&seed) >> round % 64;
        buffer.count = 0;
        buffer_add_zigzag(&buffer, (int64_t)value);
        buffer_add_zigzag(&buffer, (int64_t)~value);
        size_t last = buffer.count;
        buffer_add_varint(&buffer, value);

        Cursor cursor = cursor_over(buffer.items, buffer.count);
        assert_int_equal(cursor_zigzag(&cursor), value);
        assert_int_equal(cursor_zigzag(&cursor), ~value);
        assert_int_equal(cursor_varint(&cursor), value);
        assert_true(cursor.left == 0 && !cursor.failed);

        Cursor cut = cursor_over(buffer.items + last, buffer.count - last - 1);
        assert_int_equal(cursor_varint(&cut), 0);
        assert_true(cut.failed);
    }
    vec_done(&buffer);
}

static void formatting_grows_the_buffer(void **state)
{
    (void)state;
    Buffer buffer = {0};
    for (int width = 1; width < 200; width++) {
        buffer.count = 0;
        buffer_format(&buffer, "%*d", width, 7);
        assert_int_equal(buffer.count, width);
        assert_string_equal(buffer_text(&buffer) + width - 1, "7");
    }
    vec_done(&buffer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fixed_numbers_are_little_endian),
        cmocka_unit_test(a_read_past_the_end_fails_every_later_one),
        cmocka_unit_test(varints_are_leb128),
        cmocka_unit_test(varints_of_every_length_come_back_or_fail_when_cut),
        cmocka_unit_test(formatting_grows_the_buffer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
