/* Gives each sleep of a thread a serial, which its samples carry, and tells the surveyor, which
 * finds out what the thread waits for. A thread that stays asleep costs nothing here. */
#pragma once

#include "sampler/roster.h"
#include "survey/surveyor.h"

/* A zeroed one is ready. */
typedef struct {
    uint64_t serial;
    uint32_t table; /* counts the symbol tables that it has seen */
    MAP(StackId, WaitSite) sites;
    SleepNotices pending;
} SleepTracker;

/* Call it after activity_update(). Without a surveyor it does nothing. */
void sleeps_update(SleepTracker *tracker, Roster *roster, const Symbols *symbols,
                   Surveyor *surveyor, int64_t now_ns);
void sleeps_forget(SleepTracker *tracker, SampledThread *thread);
void sleeps_forget_stacks(SleepTracker *tracker); /* when the symbol table changes */
void sleeps_done(SleepTracker *tracker);
