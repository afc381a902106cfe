#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "model/symbols.h"

enum { NAMES = 5000 };

static StackId intern_numbered(Symbols *symbols, StackId parent, int number)
{
    char name[32];
    snprintf(name, sizeof name, "function_%d", number);
    Function function = {.name = symbols_intern_string(symbols, name), .first_line = number};
    FrameId frame =
        symbols_intern_line(symbols, symbols_intern_function(symbols, function), number);
    return symbols_intern_stack(symbols, parent, frame);
}

static void *intern_chain(void *symbols)
{
    StackId stack = 0;
    for (int number = 1; number <= NAMES; number++)
        stack = intern_numbered(symbols, stack, number);
    return (void *)symbols_stack(symbols, stack);
}

static void threads_that_intern_the_same_things_get_the_same_ids(void **state)
{
    (void)state;
    Symbols *symbols = symbols_new(1 << 24);
    uint32_t before = symbols_stack_count(symbols);
    pthread_t other;
    void *theirs;
    pthread_create(&other, NULL, intern_chain, symbols);
    const Stack *ours = intern_chain(symbols);
    pthread_join(other, &theirs);
    assert_ptr_equal(ours, theirs);
    assert_int_equal(ours->depth, NAMES);
    assert_int_equal(symbols_stack_count(symbols), before + NAMES);
    assert_string_equal(symbols_string(symbols, symbols_function_of(symbols, ours->frame)->name),
                        "function_5000");
    symbols_free(symbols);
}

static void a_full_table_keeps_what_it_knows_and_marks_the_rest(void **state)
{
    (void)state;
    const size_t budget_bytes = 64 << 10;
    Symbols *symbols = symbols_new(budget_bytes);
    StackId root = intern_numbered(symbols, 0, 0);
    StackId last = root;
    for (int number = 1; number <= NAMES; number++)
        last = intern_numbered(symbols, root, number);
    assert_in_range(symbols_size_bytes(symbols), budget_bytes, budget_bytes + budget_bytes / 8);
    assert_int_equal(symbols_leaf_kind(symbols, last), FRAME_TABLE_FULL);
    assert_int_equal(symbols_stack(symbols, last)->parent, root);
    assert_int_equal(intern_numbered(symbols, last, 1), last);
    assert_int_equal(symbols_leaf_kind(symbols, intern_numbered(symbols, root, 1)), FRAME_PYTHON);
    symbols_free(symbols);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_that_intern_the_same_things_get_the_same_ids),
        cmocka_unit_test(a_full_table_keeps_what_it_knows_and_marks_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
