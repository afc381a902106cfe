/* Ticks of a real interpreter, through a Memory that fails one read at a time. */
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
    "    print(*pieces, flush=True) or sys.stdin.read()\n"
    "def middle():\n"
    "    yield leaf()\n"
    "field = 'co_linetable' if sys.version_info >= (3, 10) else 'co_lnotab'\n"
    "table = getattr(middle.__code__, field) + bytes(200000)  # on pages of its own\n"
    "code = middle.__code__ = middle.__code__.replace(co_filename='middle.py', **{field: table})\n"
    "name = getattr(code, 'co_qualname', code.co_name)\n"
    "pieces = [id(it) for it in (code, name, code.co_filename, table)]\n"
    "next(middle())\n";

#define ROOT "<string>:<module>:11;"
#define LEAF "<string>:leaf:3;"
static const char WHOLE[] = ROOT "middle.py:middle:5;" LEAF;

enum { OBJECT_BYTES = 40 };

typedef struct {
    Memory memory, real;
    size_t reads, failed_read; /* counted from 1 */
    Address bad_address;       /* reads that begin in the object here fail */
    bool stays_bad;            /* the failed read's address becomes bad */
    LiveTicker *live;
    int64_t now_ns;
    ThreadChange sample; /* as the aggregator would know it */
    Buffer record, text;
} Rig;

static bool read_faulty(Memory *memory, Range *ranges, size_t count)
{
    Rig *rig = (Rig *)memory;
    bool all = true;
    for (Range *range = ranges; range < ranges + count; range++) {
        bool is_chosen = ++rig->reads == rig->failed_read;
        if (is_chosen && rig->stays_bad)
            rig->bad_address = range->address;
        range->ok = !is_chosen && range->address - rig->bad_address >= OBJECT_BYTES &&
                    rig->real.read(&rig->real, range, 1);
        all = all && range->ok;
    }
    return all;
}

static Rig *rig_new(const LivePython *python)
{
    Rig *rig = alloc_zeroed(1, sizeof *rig);
    rig->memory.read = read_faulty;
    rig->real = memory_of_process(python->pid);
    rig->live = live_ticker_new(python, &rig->memory);
    rig->reads = 0;
    return rig;
}

static void rig_free(Rig *rig)
{
    live_ticker_free(rig->live);
    vec_done(&rig->record);
    vec_done(&rig->text);
    free(rig);
}

static void tick(Rig *rig)
{
    rig->now_ns += NS_PER_MS;
    ticker_read(&rig->live->ticker, rig->now_ns, NS_PER_MS);
    ticker_publish(&rig->live->ticker, rig->now_ns, rig->now_ns, NS_PER_MS);
}

/* The stack after all the records in the ring. */
static const char *drain(Rig *rig)
{
    while (ring_read(&rig->live->feed->ring, &rig->record))
        for (size_t at = sizeof(TickRecord); at + sizeof rig->sample <= rig->record.count;
             at += sizeof rig->sample)
            memcpy(&rig->sample, rig->record.items + at, sizeof rig->sample);
    FrameList frames = {0};
    symbols_unwind(rig->live->symbols, rig->sample.stack, &frames);
    rig->text.count = 0;
    for (size_t at = 0; at < frames.count; at++) {
        const Function *function = symbols_function_of(rig->live->symbols, frames.items[at]);
        buffer_format(&rig->text, "%s:%s:%d;", symbols_string(rig->live->symbols, function->file),
                      symbols_string(rig->live->symbols, function->name),
                      symbols_frame(rig->live->symbols, frames.items[at])->line);
    }
    vec_done(&frames);
    return buffer_text(&rig->text);
}

static void assert_heals(Rig *rig)
{
    rig->bad_address = rig->failed_read = 0;
    tick(rig);
    assert_string_equal(drain(rig), WHOLE);
    assert_int_equal(rig->sample.flaws, 0);
    assert_false(rig->sample.states & STATE_DEGRADED);
}

static void an_unreadable_object_costs_that_piece_alone_and_is_not_cached(void **state)
{
    LivePython *python = *state;
    static const struct {
        const char *stack;
        Flaws flaws;
    } expected[] = {
        {ROOT ":<unreadable frame>:0;", FLAW(UNREADABLE_FRAME)},
        {ROOT "middle.py:<unknown function>:5;" LEAF, FLAW(UNKNOWN_FUNCTION)},
        {ROOT "<unknown file>:middle:5;" LEAF, FLAW(UNKNOWN_FILE)},
        {ROOT "middle.py:middle:0;" LEAF, FLAW(UNKNOWN_LINE)},
    };
    char *addresses = python->first_line;
    for (size_t piece = 0; piece < COUNT_OF(expected); piece++) {
        Rig *rig = rig_new(python);
        rig->bad_address = strtoull(addresses, &addresses, 10);
        tick(rig);
        assert_string_equal(drain(rig), expected[piece].stack);
        assert_int_equal(rig->sample.flaws, expected[piece].flaws);
        assert_true(rig->sample.states & STATE_DEGRADED);
        assert_heals(rig);
        rig_free(rig);
    }
}

/* Each frame is the true one at its place, or says what it lacks. */
static void assert_true_or_marked(Rig *rig)
{
    const char *stack = drain(rig);
    if (strcmp(stack, WHOLE) == 0)
        return;
    if (!*stack) {
        assert_true(rig->live->feed->counters[COUNTER_UNREADABLE_THREAD_LIST] > 0);
        return;
    }
    assert_int_equal(__builtin_popcountll(rig->sample.flaws), 1);
    const char *truth = WHOLE;
    for (size_t length; *stack; stack += length, truth = strchr(truth, ';') + 1) {
        length = strcspn(stack, ";") + 1;
        assert_true(strncmp(stack, truth, length) == 0 || memmem(stack, length, "<un", 3) ||
                    memmem(stack, length, ":0;", 3));
    }
}

static void any_one_failed_read_is_marked_and_passes(void **state)
{
    Rig *clean = rig_new(*state);
    tick(clean);
    size_t reads = clean->reads;
    assert_string_equal(drain(clean), WHOLE);
    rig_free(clean);

    size_t degraded = 0;
    for (size_t attempt = 2; attempt < 2 * (reads + 1); attempt++) {
        Rig *rig = rig_new(*state);
        rig->failed_read = attempt / 2;
        rig->stays_bad = attempt % 2;
        tick(rig);
        assert_true_or_marked(rig);
        degraded += rig->sample.flaws != 0;
        assert_heals(rig);
        rig_free(rig);
    }
    assert_true(degraded > 5);
}

static void a_full_ring_drops_whole_ticks_counts_them_and_makes_up_for_their_changes(void **state)
{
    LivePython *python = *state;
    Rig *rig = rig_new(python);
    rig->bad_address = strtoull(python->first_line, NULL, 10);
    while (!rig->live->feed->counters[COUNTER_RING_OVERFLOW])
        tick(rig);
    rig->bad_address = 0;
    tick(rig);
    assert_int_equal(rig->live->feed->counters[COUNTER_RING_OVERFLOW], 2);
    assert_string_not_equal(drain(rig), WHOLE);
    assert_heals(rig);
    rig_free(rig);
}

int main(void)
{
    LivePython python;
    live_python_start(&python, PROGRAM);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(an_unreadable_object_costs_that_piece_alone_and_is_not_cached,
                                  &python),
        cmocka_unit_test_prestate(any_one_failed_read_is_marked_and_passes, &python),
        cmocka_unit_test_prestate(
            a_full_ring_drops_whole_ticks_counts_them_and_makes_up_for_their_changes, &python),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    live_python_stop(&python);
    return failures;
}
