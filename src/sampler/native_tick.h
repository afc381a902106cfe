/* The part of a tick that only native frames need. A thread without the GIL cannot change its
 * Python stack, so the tick has passed over it; but it can change its native stack. */
#pragma once

#include "sampler/activity.h"
#include "sampler/native_threads.h"
#include "sampler/reader.h"
#include "sampler/settings.h"

typedef struct {
    NativeThreads threads;
    SampledThreads candidates;
    size_t cursor;
    bool saw_thread_run; /* at the last tick */
} NativeTicker;

void native_ticker_init(NativeTicker *ticker, Reader *reader, Feed *feed);
void native_ticker_done(NativeTicker *ticker);

/* Before a tick's readings: follows the setting, which a key may have changed. After true, every
 * thread's stack must be built anew. */
bool native_follow_setting(Reader *reader, const SamplerSettings *settings);

/* After activity_update(). */
void native_tick(NativeTicker *ticker, Reader *reader, const ActivityTracker *activity,
                 bool with_native_threads, bool roster_grew);
