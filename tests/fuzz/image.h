/* An image of an interpreter: a header, then the memory that reading it needed, in the order of
 * addresses, each stretch after its Piece. */
#pragma once

#include <unistd.h>

#include "base/clock.h"
#include "cpython/names.h"
#include "cpython/tasks.h"
#include "sampler/watch.h"

typedef struct {
    Address runtime, none;
    uint32_t hexversion;
    uint32_t is_for_ticks; /* or for a census: each alone makes a smaller, quicker input */
} ImageHeader;

typedef struct {
    Address address;
    uint64_t size_bytes; /* a multiple of 8 */
} Piece;

/* Reads of whole blocks fail, which keeps an image small. */
static inline bool image_may_hold(const Range *range)
{
    return range->size_bytes != BLOCK_BYTES;
}

static inline void read_names_and_tasks(Survey *survey, Loops *loops, Symbols *symbols)
{
    Names names = {0};
    names_survey(&names, survey, true);
    names_done(&names);
    Tasks *tasks = tasks_new(survey, loops, symbols, 1000);
    Census *census = tasks_take_census(tasks, (Tick){0});
    for (size_t at = 0; at < census->tasks.count; at++)
        if (strlen(census_name(census, &census->tasks.items[at])) >= TASK_NAME_BYTES)
            abort();
    census_release(census);
    tasks_free(tasks);
}

static inline void read_ticks(const Survey *survey, const Loops *loops, Symbols *symbols)
{
    Watch watch;
    watch_init(&watch, survey->process, survey->runtime, survey->direct, symbols,
               &(SamplerOptions){.native = true, .opcodes = true});
    watch.feed = survey->feed;
    for (int64_t tick = 1; tick <= 3; tick++) {
        watch_tick(&watch, tick * NS_PER_S);
        publish_tick(&watch, tick * NS_PER_S, NS_PER_S);
    }
    for (size_t at = 0; at < watch.threads.count; at++) {
        WatchedThread *thread = watch.threads.items[at];
        running_read(watch.running_reader, survey->direct, &loops->asyncio,
                     thread->state.entry.address, thread->stack.visible.items,
                     thread->stack.visible.count, &thread->running);
    }
    watch_done(&watch);
}

/* Does the work of a sampler or of a surveyor, for a process of which /proc says nothing. */
static inline void exercise_readers(Memory *memory, const ImageHeader *header)
{
    Runtime runtime = {
        .address = header->runtime, .none = header->none, .hexversion = header->hexversion};
    if (!layout_load(&runtime.layout, memory, runtime.address, runtime.hexversion, NULL))
        return;
    Process process = {.pid = getpid(), .proc_fd = -1, .image_fd = -1};
    Symbols *symbols = symbols_new(1 << 16);
    Feed *feed = feed_new(&(ProcessInfo){0}, 1 << 12);
    Survey survey;
    survey_init(&survey, &process, &runtime, memory, feed);
    survey_begin(&survey);
    Loops *loops = loops_new(&survey);
    loops_update(loops, &survey);
    if (header->is_for_ticks)
        read_ticks(&survey, loops, symbols);
    else
        read_names_and_tasks(&survey, loops, symbols);
    loops_free(loops);
    survey_done(&survey);
    feed_free(feed);
    symbols_free(symbols);
}
