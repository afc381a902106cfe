/* A held copy of a real interpreter, through a Memory that shows it in the middle of a yield. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "tests/unit/live_ticker.h"

static const char PROGRAM[] =
    "import sys\n"
    "def leaf():\n"
    "    yield print(flush=True) or sys.stdin.read()\n"
    "def middle():\n"
    "    for _ in leaf():\n"
    "        yield\n"
    "middle.__code__ = middle.__code__.replace(co_stacksize=100000)  # on pages of its own\n"
    "for _ in middle():\n"
    "    pass\n";

typedef struct {
    Memory memory, real;
    Address cleared; /* the word here reads as 0 */
} Yielding;

static bool read_yielding(Memory *memory, Range *ranges, size_t count)
{
    Yielding *yielding = (Yielding *)memory;
    bool all = yielding->real.read(&yielding->real, ranges, count);
    for (Range *range = ranges; range < ranges + count; range++)
        if (yielding->cleared >= range->address &&
            yielding->cleared + sizeof(Address) <= range->address + range->size_bytes)
            memset((char *)range->into + (yielding->cleared - range->address), 0, sizeof(Address));
    return all;
}

static bool read_held(Copier *copier, const ReadRequest *request, Observation *observation)
{
    copier_copy(copier, request, false, false);
    assert_true(copier_walk(copier, request, observation));
    assert_false(copier->reached_root);
    bool is_one_instant = copier_accept_held(copier, request, observation);
    prefetch_end(&copier->prefetch);
    return is_one_instant;
}

static void a_frame_that_is_read_after_a_held_copy_voids_it(void **state)
{
    LivePython *python = *state;
    const Layout *layout = &python->runtime.layout;
    if (layout->minor < 11) /* only a data stack tells that a chain ends too soon */
        skip();
    Yielding yielding = {.memory.read = read_yielding, .real = memory_of_process(python->pid)};
    LiveTicker *live = live_ticker_new(python, &yielding.memory);
    Ticker *ticker = &live->ticker;
    ticker_read(ticker, NS_PER_MS, NS_PER_MS);

    const ThreadReading *reading = &ticker->roster.threads.items[0]->reading;
    const FrameChain *whole = &reading->stack.chain;
    yielding.cleared = vec_last(whole)->address + (Address)layout->frame.previous;
    Copier *copier = &ticker->capturer.copier;
    CopyHistory history = {0};
    FrameChain none = {0};
    ReadRequest request = {.entry = &reading->state.entry,
                           .previous = &none,
                           .history = &history,
                           .began_ns = clock_now_ns()};
    Observation observation = {0};
    /* Nothing leads to the generator in the middle, so the plan learns all but that. */
    read_held(copier, &request, &observation);
    assert_true(read_held(copier, &request, &observation));
    assert_int_equal(observation.python->count, 1);

    request.previous = whole;
    assert_false(read_held(copier, &request, &observation));
    assert_true(read_held(copier, &request, &observation));
    assert_true(observation.python->count > 1);
    assert_int_equal(chain_count_common(observation.python, whole), observation.python->count);

    vec_done(&history.plan.spans);
    live_ticker_free(live);
}

int main(void)
{
    LivePython python;
    live_python_start(&python, PROGRAM);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(a_frame_that_is_read_after_a_held_copy_voids_it, &python),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    live_python_stop(&python);
    return failures;
}
