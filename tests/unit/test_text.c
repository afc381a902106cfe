#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include <locale.h>
#include <wchar.h>

#include "base/clock.h"
#include "base/text.h"

static void characters_are_coded_as_the_c_library_codes_them(void **state)
{
    (void)state;
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    Buffer text = {0};
    for (uint32_t character = 1; character <= 0x10FFFF; character += character < 0x11000 ? 1 : 15) {
        char expected[8];
        size_t length = wcrtomb(expected, (wchar_t)character, &(mbstate_t){0});
        if (length == (size_t)-1)
            continue; /* a surrogate */
        text.count = 0;
        text_add_character(&text, character);
        assert_int_equal(text.count, length);
        assert_memory_equal(text.items, expected, length);
        uint32_t decoded;
        assert_int_equal(text_decode(expected, length, &decoded), length);
        assert_int_equal(decoded, character);
        assert_int_equal(text_decode(expected, length - 1, &decoded), 0);
    }
    vec_done(&text);
}

static void assert_took(Buffer *text, const char *expected)
{
    assert_string_equal(buffer_text(text), expected);
    vec_done(text);
}

static void what_is_not_text_is_spelled_out(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"caf\xc3\xa9\n", "caf\xc3\xa9\n"},
        {"caf\xe9", "caf\\xe9"},                      /* Latin-1 */
        {"\xc0\xaf", "\\xc0\\xaf"},                   /* overlong */
        {"\xed\xb2\x80", "\\xed\\xb2\\x80"},          /* a surrogate */
        {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"}, /* past the last character */
        {"\xe2\x82z", "\\xe2\\x82z"},                 /* cut short */
    };
    Buffer text = {0};
    for (size_t at = 0; at < COUNT_OF(CASES); at++) {
        text_add_clean(&text, CASES[at][0], strlen(CASES[at][0]));
        assert_took(&text, CASES[at][1]);
    }
    text_add_clean(&text, "a\0z", 3);
    text_add_character(&text, 0xDC80);
    assert_took(&text, "a\\x00z\\udc80");
}

static void printable_text_cannot_drive_a_terminal(void **state)
{
    (void)state;
    Buffer text = {0};
    text_add_printable(&text, "\x1b[2J\n\x7f\xc2\x9b\xe2\x80\xa8;\xe6\x97\xa5", ";");
    assert_took(&text, "\\x1b[2J\\x0a\\x7f\\x9b\\u2028\\x3b\xe6\x97\xa5");
}

static void figures_read_well(void **state)
{
    (void)state;
    assert_string_equal(text_count(0).text, "0");
    assert_string_equal(text_count(999).text, "999");
    assert_string_equal(text_count(1000).text, "1,000");
    assert_string_equal(text_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(text_duration(250 * NS_PER_US).text, "250 us");
    assert_string_equal(text_duration(120 * NS_PER_MS).text, "120 ms");
    assert_string_equal(text_duration(1500 * NS_PER_MS).text, "1.5 s");
    assert_string_equal(text_duration(185 * NS_PER_S).text, "3m05s");
    assert_string_equal(text_duration(7800 * NS_PER_S).text, "2h10m");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(characters_are_coded_as_the_c_library_codes_them),
        cmocka_unit_test(what_is_not_text_is_spelled_out),
        cmocka_unit_test(printable_text_cannot_drive_a_terminal),
        cmocka_unit_test(figures_read_well),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
