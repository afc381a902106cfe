/* Takes the ticks of one process. One thread uses it at a time. */
#pragma once

#include "sampler/activity.h"
#include "sampler/focus.h"
#include "sampler/native_tick.h"
#include "sampler/publisher.h"
#include "sampler/settings.h"
#include "sampler/sleeps.h"
#include "sampler/sweep.h"
#include "survey/surveyor.h"

/* All of it is borrowed. Tests supply their own memory, files and clock. */
typedef struct {
    const Process *process;
    const Runtime *runtime;
    Memory *memory;
    ThreadFiles *files;
    int64_t (*clock_ns)(void);
    SamplerSettings *settings;
    Feed *feed;
    Surveyor *surveyor; /* may be NULL */
} TickerSetup;

typedef struct {
    TickerSetup setup;
    Roster roster;
    Symbols *symbols; /* owned: the table of every id that is held here */
    Decoder decoder;
    Capturer capturer;
    Reader reader;
    Focus focus;
    Sweeper sweeper;
    ActivityTracker activity;
    NativeTicker native;
    SleepTracker sleeps;
    Publisher publisher;

    bool list_is_stale, had_degraded;
    unsigned hint_generation;
    int64_t listed_ns, checked_ns;
    int64_t time_ns; /* of the last record, in the run */
    CaptureInfo announced;

    _Atomic SamplerStatus status; /* any thread may read these two */
    Error failure;
} Ticker;

/* It must not move. */
void ticker_init(Ticker *ticker, const TickerSetup *setup);
void ticker_done(Ticker *ticker);

/* Samples every thread and publishes that, unless the time is up or the target is gone. */
void ticker_tick(Ticker *ticker, int64_t now_ns, int64_t interval_ns);

/* The same for a process that has not run since a tick that left it settled. It reads nothing. */
void ticker_repeat(Ticker *ticker, int64_t now_ns, int64_t interval_ns);
bool ticker_is_settled(const Ticker *ticker);

/* The two halves of a tick, with no checks between. */
void ticker_read(Ticker *ticker, int64_t now_ns, int64_t weight_ns);
void ticker_publish(Ticker *ticker, int64_t now_ns, int64_t time_ns, int64_t weight_ns);

bool ticker_saw_python_run(const Ticker *ticker); /* at the last tick */
