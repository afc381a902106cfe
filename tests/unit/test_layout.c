/* What layout_load() makes of versions and of published offsets. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/vec.h"
#include "cpython/layout_table.h"

enum { FINAL_3_14 = 0x030E02F0, BETA_3_14 = 0x030E00B2, COLUMN = 14 - PUBLISHING_MINOR };

typedef struct {
    Memory memory;
    uint64_t words[128];
    Layout layout;
    Error error;
} Published;

static bool read_words(Memory *memory, Range *ranges, size_t count)
{
    const Published *published = (Published *)memory;
    assert_int_equal(count, 1);
    assert_in_range(ranges->size_bytes, 1, sizeof published->words);
    memcpy(ranges->into, published->words, ranges->size_bytes);
    return ranges->ok = true;
}

/* As a 3.14 that matches our table would, with its collector at offset 0. */
static Published publish(uint32_t hexversion, bool free_threaded)
{
    Published published = {.memory.read = read_words};
    int build = 14 - OLDEST_MINOR + (free_threaded ? PUBLISHING_COUNT : 0);
    for (size_t at = 0; at < LAYOUT_ROW_COUNT; at++)
        published.words[LAYOUT_ROWS[at].words[COLUMN]] = (uint64_t)LAYOUT_ROWS[at].values[build];
    published.words[0] = load_u64("xdebugpy", 0);
    published.words[1] = hexversion;
    published.words[2] = free_threaded;
    return published;
}

static uint64_t *word_of(Published *published, const char *name)
{
    size_t at = 0;
    while (strcmp(LAYOUT_ROWS[at].name, name) != 0)
        at++;
    return &published->words[LAYOUT_ROWS[at].words[COLUMN]];
}

static bool load(Published *published, uint32_t hexversion)
{
    return layout_load(&published->layout, &published->memory, 0x1000, hexversion,
                       &published->error);
}

static void assert_refused(Published *published, uint32_t hexversion, const char *words)
{
    assert_false(load(published, hexversion));
    if (!strstr(published->error.text, words))
        fail_msg("\"%s\" lacks \"%s\"", published->error.text, words);
}

static void every_member_has_a_row(void **state)
{
    (void)state;
    size_t first = offsetof(Layout, runtime);
    assert_int_equal(LAYOUT_ROW_COUNT, (sizeof(Layout) - first) / sizeof(Offset));
    for (size_t at = 0; at < LAYOUT_ROW_COUNT; at++)
        for (size_t other = 0; other < at; other++)
            assert_int_not_equal(LAYOUT_ROWS[at].member, LAYOUT_ROWS[other].member);
}

static void published_offsets_override_the_table(void **state)
{
    (void)state;
    Published published = publish(FINAL_3_14, true);
    *word_of(&published, "interpreter.modules") = 9000;
    *word_of(&published, "runtime.interpreters") = 1000;
    *word_of(&published, "interpreter.gc_collecting") = 200;
    published.words[LAYOUT_GC_WORDS[COLUMN]] = 7000;
    assert_true(load(&published, FINAL_3_14));
    assert_true(published.layout.free_threaded);
    assert_int_equal(published.layout.object.type, 24);
    assert_int_equal(published.layout.interpreter.modules, 9000);
    assert_int_equal(published.layout.interpreter.gc_collecting, 7200);
    assert_int_equal(published.layout.runtime.main_thread, 1024);
}

static void nonsense_is_refused(void **state)
{
    (void)state;
    static const struct {
        const char *member;
        uint64_t value;
    } CASES[] = {{"interpreter.threads", UINT64_MAX},
                 {"interpreter.threads", 7345},
                 {"object.type", 24},
                 {"frame.locals", 4096}};
    for (size_t at = 0; at < COUNT_OF(CASES); at++) {
        Published published = publish(FINAL_3_14, false);
        *word_of(&published, CASES[at].member) = CASES[at].value;
        assert_refused(&published, FINAL_3_14, "Python 3.14.2: this build");
        assert_refused(&published, FINAL_3_14, CASES[at].member);
    }
    Published published = publish(FINAL_3_14, false);
    published.words[0] = 0;
    assert_refused(&published, FINAL_3_14, "missing or damaged");
}

static void a_pre_release_must_match_the_release(void **state)
{
    (void)state;
    Published published = publish(BETA_3_14, false);
    assert_true(load(&published, BETA_3_14));
    *word_of(&published, "interpreter.modules") += 8;
    assert_refused(&published, BETA_3_14, "Python 3.14.0 beta: this pre-release differs");
    assert_refused(&published, 0x030C00A3, "Python 3.12.0 alpha");
    assert_true(load(&published, 0x030C00C1));
}

static void unknown_versions_are_named(void **state)
{
    (void)state;
    Published published = publish(FINAL_3_14, false);
    assert_refused(&published, 0x020712F0, "Python 2.7.18: it is too old");
    assert_refused(&published, 0x030814F0, "Python 3.8.20: it is too old");
    assert_refused(&published, 0x031000F0, "Python 3.16.0: it is newer");
    assert_refused(&published, 0x040C00F0, "Python 4.12.0: it is newer");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_member_has_a_row),
        cmocka_unit_test(published_offsets_override_the_table),
        cmocka_unit_test(nonsense_is_refused),
        cmocka_unit_test(a_pre_release_must_match_the_release),
        cmocka_unit_test(unknown_versions_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
