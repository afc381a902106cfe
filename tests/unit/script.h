/* A scripted run: the test plays the sampler and the surveyor to a real aggregator. Its clock is
 * its own, one tick a millisecond, so nothing depends on the machine's speed. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "store/aggregator.h"

enum { SCRIPT_PID = 100, SCRIPT_FEEDS = 4 };
enum { BUSY = STATE_ON_CPU | STATE_HOLDS_GIL, IN_STEP = STATE_IN_LOOP | STATE_LOOP_BUSY };

typedef struct {
    Symbols *symbols;
    Aggregator *aggregator;
    Feed *feeds[SCRIPT_FEEDS]; /* of PID SCRIPT_PID + N; NULL when closed */
    Buffer changes[SCRIPT_FEEDS];
    uint32_t change_counts[SCRIPT_FEEDS];
    int feed; /* the one that changes go to */
    int64_t now_ns, interval_ns;
    Snapshot snapshot;
} Script;

/* Zeroed options get a large history and a stall threshold of 100 ms. Opens feed 0. */
Script *script_new(AggregatorOptions options);
void script_free(Script *script);

void script_open(Script *script, int feed, int32_t parent_pid, States known);
void script_close(Script *script, int feed);

/* "main:3 load:7 /lib/python3.13/json.py@dumps:9 <GC>". The file is app.py unless given. */
StackId script_stack(Script *script, const char *frames);
FunctionId script_function(Script *script, const char *name);

/* For the next tick. Unless the change has a tid, slot N is thread SCRIPT_PID + 1000 * feed + N. */
void script_change(Script *script, ThreadChange change, const char *task_name);
void script_set(Script *script, uint32_t slot, const char *frames, States states);

void script_gauge(Script *script, GaugeKind gauge, int64_t value); /* as of now */

void script_ticks(Script *script, int count); /* of every open feed */

/* Adds a task of the main thread's loop, and returns its index. `waiter` may be NO_INDEX. */
uint32_t script_task(Script *script, Census *census, const char *name, const char *frames,
                     uint32_t waiter);
void script_post(Script *script, Census *census); /* finishes it, as of now */

/* It holds until the next. */
const Snapshot *script_snapshot(Script *script);
