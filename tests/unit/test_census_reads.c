/* A census of a real interpreter, through a Memory that spoils one read at a time. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "cpython/names.h"
#include "cpython/tasks.h"
#include "tests/unit/live_python.h"

enum { TASKS = 5, AWAITS = 3 };

static const char PROGRAM[] = "import asyncio, sys\n"
                              "async def child():\n"
                              "    await asyncio.sleep(3600)\n"
                              "async def parent():\n"
                              "    await asyncio.gather(child(), child())\n"
                              "def block():\n"
                              "    print(flush=True)\n"
                              "    sys.stdin.read()\n"
                              "    __import__('os')._exit(0)\n"
                              "async def main():\n"
                              "    loop = asyncio.get_running_loop()\n"
                              "    alone = asyncio.tasks._PyTask(child(), name='in Python')\n"
                              "    loop.call_soon(loop.call_soon, loop.call_soon, block)\n"
                              "    await asyncio.create_task(parent(), name='parent')\n"
                              "asyncio.run(main())\n";

typedef enum { SPOIL_NOTHING, SPOIL_ONCE, SPOIL_ADDRESS, SPOIL_CONTENTS } Spoil;

typedef struct {
    Memory memory, real;
    Spoil spoil;
    size_t reads, spoiled_read;
    Address bad_address;
    uint64_t seed;
} Faulty;

typedef struct {
    LivePython python;
    Symbols *symbols;
    Census *truth;
    size_t first_read, end_read; /* those of a census, once asyncio has been found */
} Target;

/* Blocks always fail, so that each object is a read of its own. */
static bool read_one(Faulty *faulty, Range *range)
{
    if (range->size_bytes == BLOCK_BYTES)
        return false;
    bool is_chosen = faulty->reads++ == faulty->spoiled_read;
    if (is_chosen && faulty->spoil == SPOIL_ADDRESS)
        faulty->bad_address = range->address;
    if ((is_chosen && faulty->spoil == SPOIL_ONCE) || range->address == faulty->bad_address ||
        !faulty->real.read(&faulty->real, range, 1))
        return false;
    for (size_t at = 0; is_chosen && faulty->spoil == SPOIL_CONTENTS && at < range->size_bytes;
         at++)
        if ((faulty->seed = hash_word(faulty->seed, at)) % 8 == 0)
            ((uint8_t *)range->into)[at] = (uint8_t)(faulty->seed >> 8);
    return true;
}

static bool read_faulty(Memory *memory, Range *ranges, size_t count)
{
    bool all = true;
    for (size_t at = 0; at < count; at++) {
        ranges[at].ok = read_one((Faulty *)memory, &ranges[at]);
        all = all && ranges[at].ok;
    }
    return all;
}

typedef struct {
    Faulty faulty;
    Counters losses;
    Survey survey;
    Tasks *tasks;
} Reader;

static void reader_init(Reader *reader, Target *target, size_t task_limit)
{
    *reader = (Reader){
        .faulty = {.memory.read = read_faulty, .real = memory_of_process(target->python.pid)}};
    survey_init(&reader->survey, &target->python.process, &target->python.runtime,
                &reader->faulty.memory);
    reader->survey.cache.source = &reader->faulty.real;
    survey_begin(&reader->survey); /* finds the modules */
    reader->survey.cache.source = &reader->faulty.memory;
    reader->tasks = tasks_new(&reader->survey, target->symbols, task_limit);
}

static void reader_done(Reader *reader)
{
    tasks_free(reader->tasks);
    survey_done(&reader->survey);
}

static Census *take_census(Reader *reader)
{
    survey_begin(&reader->survey);
    return tasks_take_census(reader->tasks, (Tick){0}, &reader->losses);
}

static int set_up(void **state)
{
    Target *target = *state = alloc_zeroed(1, sizeof *target);
    live_python_start(&target->python, PROGRAM);
    target->symbols = symbols_new(1 << 24);

    Reader reader;
    reader_init(&reader, target, TASK_LIMIT);
    target->first_read = reader.faulty.reads;
    target->truth = take_census(&reader);
    target->end_read = reader.faulty.reads;
    reader_done(&reader);
    assert_int_equal(target->truth->tasks.count, TASKS);
    assert_int_equal(target->truth->awaits.count, AWAITS);
    return 0;
}

static int tear_down(void **state)
{
    Target *target = *state;
    live_python_stop(&target->python);
    census_release(target->truth);
    symbols_free(target->symbols);
    free(target);
    return 0;
}

static bool is_true(const Census *truth, const Task *task)
{
    uint32_t index = census_find(truth, task->id);
    return index != NO_INDEX && truth->tasks.items[index].stack == task->stack;
}

/* Returns how many tasks are marked or missing. */
static size_t assert_true_or_marked(const Census *truth, const Census *census)
{
    size_t whole = 0;
    for (const Task *task = census->tasks.items; task < census->tasks.items + census->tasks.count;
         task++) {
        assert_true(task->flags & TASK_DEGRADED || is_true(truth, task));
        whole += !(task->flags & TASK_DEGRADED);
    }
    assert_true(whole < TASKS || census->awaits.count == AWAITS);
    return TASKS - whole;
}

/* Returns the number of censuses in which exactly one task was lost or marked. */
static size_t spoil_each_read(Target *target, Spoil spoil)
{
    size_t cost_one_task = 0;
    for (size_t read = target->first_read; read < target->end_read; read++) {
        Reader reader;
        reader_init(&reader, target, TASK_LIMIT);
        reader.faulty.spoil = spoil;
        reader.faulty.spoiled_read = read;
        reader.faulty.seed = read;
        Census *census = take_census(&reader);
        if (spoil != SPOIL_CONTENTS) {
            size_t lost = assert_true_or_marked(target->truth, census);
            cost_one_task += lost == 1;
            assert_true(!lost || reader.losses.of[COUNTER_UNREADABLE_TASK] ||
                        (census->partial && reader.losses.of[COUNTER_PARTIAL_CENSUS]));
            census_release(census);
            reader.faulty.bad_address = 0;
            census = take_census(&reader);
            assert_int_equal(assert_true_or_marked(target->truth, census), 0);
        }
        assert_in_range(census->tasks.count, 0, TASKS);
        census_release(census);
        reader_done(&reader);
    }
    return cost_one_task;
}

static void a_read_that_fails_once_is_marked_or_made_good(void **state)
{
    spoil_each_read(*state, SPOIL_ONCE);
}

static void an_unreadable_object_is_marked_counted_and_not_remembered(void **state)
{
    assert_true(spoil_each_read(*state, SPOIL_ADDRESS) >= TASKS);
}

static void garbage_neither_crashes_nor_invents_tasks(void **state)
{
    spoil_each_read(*state, SPOIL_CONTENTS);
}

static void past_the_limit_the_census_is_partial(void **state)
{
    for (size_t limit = TASKS - 1; limit <= TASKS; limit++) {
        Reader reader;
        reader_init(&reader, *state, limit);
        Census *census = take_census(&reader);
        assert_int_equal(census->tasks.count, limit);
        assert_int_equal(census->partial, limit < TASKS);
        assert_int_equal(reader.losses.of[COUNTER_PARTIAL_CENSUS], limit < TASKS);
        census_release(census);
        reader_done(&reader);
    }
}

static void a_name_that_could_not_be_read_is_tried_again(void **state)
{
    Target *target = *state;
    for (size_t read = 0, end = 1; read < end; read++) {
        Reader reader;
        Names names = {0};
        reader_init(&reader, target, TASK_LIMIT);
        size_t first = reader.faulty.reads;
        reader.faulty.spoil = read ? SPOIL_ONCE : SPOIL_NOTHING;
        reader.faulty.spoiled_read = first + read - 1;
        names_survey(&names, &reader.survey, true);
        end = read ? end : reader.faulty.reads - first + 1;
        if (!names.found.count)
            names_survey(&names, &reader.survey, false);
        assert_int_equal(names.found.count, 1);
        assert_int_equal(names.found.items[0].tid, target->python.pid);
        assert_string_equal(names.texts.items + names.found.items[0].text, "MainThread");
        names_done(&names);
        reader_done(&reader);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_read_that_fails_once_is_marked_or_made_good),
        cmocka_unit_test(an_unreadable_object_is_marked_counted_and_not_remembered),
        cmocka_unit_test(garbage_neither_crashes_nor_invents_tasks),
        cmocka_unit_test(past_the_limit_the_census_is_partial),
        cmocka_unit_test(a_name_that_could_not_be_read_is_tried_again),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
