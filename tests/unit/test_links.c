#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "cpython/links.h"

static const RawFrame SITE = {.code = 0x1000, .instruction = 0x1040};
static const RawFrame OTHER_SITE = {.code = 0x1000, .instruction = 0x1060};
static const RawFrame RED = {.code = 0x2000};
static const RawFrame BLUE = {.code = 0x3000};

static void count_times(KnownLinks *links, const RawFrame *child, int times)
{
    while (times--)
        links_count(links, &SITE, child);
}

static void a_pair_of_torn_copies_teaches_nothing(void **state)
{
    (void)state;
    KnownLinks links = {0};
    count_times(&links, &RED, 100);
    count_times(&links, &BLUE, 2);
    assert_true(links_is_usual(&links, &SITE, &RED));
    assert_false(links_is_usual(&links, &SITE, &BLUE));
}

static void a_site_that_was_never_seen_to_call_has_no_usual_callee(void **state)
{
    (void)state;
    KnownLinks links = {0};
    count_times(&links, &RED, 100);
    assert_false(links_is_usual(&links, &OTHER_SITE, &RED));
}

static void a_torn_first_sighting_is_outgrown(void **state)
{
    (void)state;
    KnownLinks links = {0};
    count_times(&links, &BLUE, 1);
    count_times(&links, &RED, 10);
    assert_true(links_is_usual(&links, &SITE, &RED));
    assert_false(links_is_usual(&links, &SITE, &BLUE));
}

static void a_site_may_have_several_usual_callees(void **state)
{
    (void)state;
    KnownLinks links = {0};
    count_times(&links, &RED, 75);
    count_times(&links, &BLUE, 25);
    assert_true(links_is_usual(&links, &SITE, &RED));
    assert_true(links_is_usual(&links, &SITE, &BLUE));
}

static void a_proved_callee_stays_usual_however_rare(void **state)
{
    (void)state;
    KnownLinks links = {0};
    links_prove(&links, &SITE, &BLUE);
    assert_false(links_knows_site(&links, &SITE));
    count_times(&links, &BLUE, 1);
    count_times(&links, &RED, 10000);
    assert_true(links_knows_site(&links, &SITE));
    assert_true(links_is_usual(&links, &SITE, &BLUE));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pair_of_torn_copies_teaches_nothing),
        cmocka_unit_test(a_site_that_was_never_seen_to_call_has_no_usual_callee),
        cmocka_unit_test(a_torn_first_sighting_is_outgrown),
        cmocka_unit_test(a_site_may_have_several_usual_callees),
        cmocka_unit_test(a_proved_callee_stays_usual_however_rare),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
