/* An image of an interpreter: the ranges that reading it needed, each after its Piece. */
#pragma once

#include "base/clock.h"
#include "cpython/names.h"
#include "cpython/tasks.h"
#include "sampler/watch.h"

typedef struct {
    Address runtime, none;
    uint64_t hexversion;
} ImageHeader;

typedef struct {
    Address address;
    uint64_t size_bytes; /* the bytes are padded to a multiple of 8 */
} Piece;

enum { IMAGE_BLOCK_BYTES = 16384 }; /* reads of whole blocks fail, which keeps an image small */

/* Does all that a sampler and a surveyor do. */
static inline void read_everything(const Process *process, const Runtime *runtime, Memory *memory)
{
    Symbols *symbols = symbols_new(1 << 20);
    Feed *feed = feed_new(&(ProcessInfo){0}, 1 << 12);
    Survey survey;
    Names names = {0};
    survey_init(&survey, process, runtime, memory, feed);
    survey_begin(&survey);
    names_survey(&names, &survey, true);
    Loops *loops = loops_new(&survey);
    Tasks *tasks = tasks_new(&survey, loops, symbols, 1000);
    loops_update(loops, &survey);
    census_release(tasks_take_census(tasks, (Tick){0}));

    Watch watch;
    watch_init(&watch, process, runtime, memory, symbols,
               &(SamplerOptions){.native = true, .opcodes = true});
    watch.feed = feed;
    for (int64_t tick = 1; tick <= 3; tick++) {
        watch_tick(&watch, tick * NS_PER_S);
        publish_tick(&watch, tick * NS_PER_S, NS_PER_S);
    }
    for (size_t at = 0; at < watch.threads.count; at++) {
        WatchedThread *thread = watch.threads.items[at];
        running_read(watch.running_reader, memory, &loops->asyncio, thread->state.entry.address,
                     thread->stack.visible.items, thread->stack.visible.count, &thread->running);
    }
    watch_done(&watch);
    tasks_free(tasks);
    loops_free(loops);
    names_done(&names);
    survey_done(&survey);
    feed_free(feed);
    symbols_free(symbols);
}
