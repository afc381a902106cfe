#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/secrets.h"
#include "target/proc_text.h"

static void names_of_secrets_are_told_from_others(void **state)
{
    (void)state;
    static const char *const SECRET[] = {
        "password", "PGPASSWORD", "DB_PASS",   "apiKey",        "--auth-token", "SECRET_KEY_BASE",
        "--key",    "STRIPE_KEY", "password2", "Authorization", "csrftoken",    "X-Api-Key",
    };
    static const char *const PLAIN[] = {
        "",       "key",    "sort_key",  "max_tokens", "--password-file",
        "author", "passes", "tokenizer", "monkey",     "--keep-alive",
    };
    for (size_t at = 0; at < COUNT_OF(SECRET); at++)
        if (!secret_is_named(SECRET[at], strlen(SECRET[at])))
            fail_msg("%s", SECRET[at]);
    for (size_t at = 0; at < COUNT_OF(PLAIN); at++)
        if (secret_is_named(PLAIN[at], strlen(PLAIN[at])))
            fail_msg("%s", PLAIN[at]);
}

static void text_loses_its_secrets_and_nothing_else(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"redis://app:hunter2@db/0", "redis://app:***@db/0"},
        {"redis://:a@one:1;redis://:b@two:2", "redis://:***@one:1;redis://:***@two:2"},
        {"amqp://u:p/w@r#d@host:5672//", "amqp://u:***@host:5672//"},
        {"amqp://u:1234@host", "amqp://u:***@host"},
        {"https://ghp_abc@example.org/x", "https://***@example.org/x"},
        {"-d root:hunter2@tcp(db)/shop", "-d root:***@tcp(db)/shop"},
        {"http://h/?a=1&access_token=abc&b=2", "http://h/?a=1&access_token=***&b=2"},
        {"http://h/?key=0123456789abcdef", "http://h/?key=***"},
        {"host=db password=hunter2 user=app", "host=db password=*** user=app"},
        {"{\"token\": \"a \\\" b\", \"n\": 1}", "{\"token\": \"***\", \"n\": 1}"},
        {"password = b'a b'; go()", "password = b'***'; go()"},
        {"Bearer abc.def", "Bearer ***"},
        {"-H 'Authorization: Bearer abc' -v", "-H 'Authorization: ***' -v"},
        {"worker --password hunter2 -c 4", "worker --password *** -c 4"},
        {"http://h:80/a?to=me@example.org"},
        {"http://[::1]:80/@me"},
        {"gunicorn auth:app --no-auth x --use-token --bind :80"},
        {"if token == 1: sorted(a, key=len)"},
        {"celeryd: celery@host:MainProcess"},
    };
    for (size_t at = 0; at < COUNT_OF(CASES); at++) {
        const char *expected = CASES[at][1] ? CASES[at][1] : CASES[at][0];
        Buffer text = {0};
        secret_add_masked(&text, CASES[at][0]);
        assert_string_equal(buffer_text(&text), expected);
        text.count = 0;
        secret_add_masked(&text, expected);
        assert_string_equal(buffer_text(&text), expected);
        vec_done(&text);
    }
}

static void a_command_is_masked_before_it_is_cut(void **state)
{
    (void)state;
    static const char LINE[] = "py\0--password\0a b\0--token=c d\0PW=e f\0x://u:long-password@h\0";
    char command[48];
    proc_parse_command(cursor_over(LINE, sizeof LINE - 1), command, sizeof command);
    assert_string_equal(command, "py --password *** --token=*** PW=*** x://u:***@");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_of_secrets_are_told_from_others),
        cmocka_unit_test(text_loses_its_secrets_and_nothing_else),
        cmocka_unit_test(a_command_is_masked_before_it_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
