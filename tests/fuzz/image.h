/* An image of an interpreter: a header, then the memory that reading it needed, in the order of
 * addresses, each stretch after its Piece. */
#pragma once

#include <unistd.h>

#include "base/clock.h"
#include "cpython/names.h"
#include "cpython/tasks.h"
#include "sampler/ticker.h"
#include "survey/waits/namer.h"

typedef struct {
    Address runtime, none;
    uint32_t hexversion;
    uint32_t is_for_ticks; /* or for a census alone, which makes a smaller, quicker input */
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

static inline void read_names_and_tasks(Survey *survey, Tasks *tasks)
{
    Names names = {0};
    names_survey(&names, survey, true);
    names_done(&names);
    Census *census = tasks_take_census(tasks, (Tick){0}, &(Counters){0});
    for (size_t at = 0; at < census->tasks.count; at++)
        if (strlen(census_name(census, &census->tasks.items[at])) >= TASK_NAME_BYTES)
            abort();
    census_release(census);
}

static inline void read_ticks(const Survey *survey, Feed *feed, Tasks *tasks)
{
    SamplerSettings settings = {.options = {.native = true, .opcodes = true}};
    ThreadFiles files = thread_files_of(survey->process);
    Ticker ticker;
    ticker_init(&ticker, &(TickerSetup){survey->process, survey->runtime, survey->direct, &files,
                                        clock_now_ns, &settings, feed, NULL});
    for (int64_t tick = 1; tick <= 3; tick++) {
        ticker.decoder.task_hints = tick == 3 ? tasks_hints(tasks) : NULL;
        ticker_read(&ticker, tick * NS_PER_S, NS_PER_S);
        ticker_publish(&ticker, tick * NS_PER_S, tick * NS_PER_S, NS_PER_S);
    }
    ticker_done(&ticker);
}

/* Takes each thread's newest frame for one that sleeps, and its code object for what it waits on.
 */
static inline void read_waits(Survey *survey, Symbols *symbols)
{
    WaitNamer namer = {0};
    LiveFrames frames = {0};
    ThreadList threads = {0};
    wait_namer_begin_round(&namer, survey, symbols);
    if (survey->modules.of.count)
        interpreter_read_threads(&survey->runtime->layout, survey->direct,
                                 &survey->modules.of.items[0].interpreter, &threads);
    for (size_t at = 0; at < MIN(threads.count, 4); at++) {
        if (!live_frames_read(&namer.reader, threads.items[at].address, &frames) || !frames.count)
            continue;
        Address lock;
        WaitSite site = {
            .kind = WAIT_LOCK, .subject = (Subject)(at + SUBJECT_SELF), .call_frames = 1};
        wait_subject_read(&namer.reader, &site, &frames);
        wait_subject_infer_call(&survey->objects, vec_last(&frames), &lock);
        holdings_add(&namer.holdings, &namer.reader, &frames, 1);
        wait_namer_set_object(&namer, &(Wait){0}, vec_last(&frames)->code, at, &frames, &site);
    }
    vec_done(&frames);
    vec_done(&threads);
    wait_namer_done(&namer);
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
    Epochs epochs;
    epochs_init(&epochs, symbols);
    Feed *feed = feed_new(&(ProcessInfo){0}, &epochs, 1 << 12);
    Survey survey;
    survey_init(&survey, &process, &runtime, memory);
    survey_begin(&survey);
    Tasks *tasks = tasks_new(&survey, symbols, 1000);
    read_names_and_tasks(&survey, tasks);
    if (header->is_for_ticks)
        read_ticks(&survey, feed, tasks);
    else
        read_waits(&survey, symbols);
    tasks_free(tasks);
    survey_done(&survey);
    feed_free(feed);
    epochs_done(&epochs);
    symbols_free(symbols);
}
