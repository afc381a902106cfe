/* A scripted run: the test plays the sampler and the surveyor to a real aggregator. Its clock is
 * its own, one tick a millisecond, so nothing depends on the machine's speed. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analysis/aggregator.h"
#include "base/clock.h"

enum { SCENE_PID = 100, SCENE_FEEDS = 4 };
enum { BUSY = STATE_ON_CPU | STATE_HOLDS_GIL, IN_STEP = STATE_IN_LOOP | STATE_LOOP_BUSY };

typedef struct {
    Symbols *symbols;
    Aggregator *aggregator;
    Feed *feeds[SCENE_FEEDS]; /* of PID SCENE_PID + N; NULL when closed */
    Buffer changes[SCENE_FEEDS];
    uint32_t change_counts[SCENE_FEEDS];
    int feed; /* the one that changes go to */
    int64_t now_ns, interval_ns;
    Snapshot snapshot;
} Scene;

/* Zeroed options get a large history and a stall threshold of 100 ms. Opens feed 0. */
Scene *scene_new(AggregatorOptions options);
void scene_free(Scene *scene);

void scene_open(Scene *scene, int feed, int32_t parent_pid, States known);
void scene_close(Scene *scene, int feed);

/* "main:3 load:7 /lib/python3.13/json.py@dumps:9 <GC>". The file is app.py unless given. */
StackId scene_stack(Scene *scene, const char *frames);
FunctionId scene_function(Scene *scene, const char *name);

/* For the next tick. Unless the change has a tid, slot N is thread SCENE_PID + 1000 * feed + N. */
void scene_change(Scene *scene, ThreadChange change, const char *task_name);
void scene_set(Scene *scene, uint32_t slot, const char *frames, States states);

void scene_ticks(Scene *scene, int count); /* of every open feed */

/* Adds a task of the main thread's loop, and returns its index. `waiter` may be NO_INDEX. */
uint32_t scene_task(Scene *scene, Census *census, const char *name, const char *frames,
                    uint32_t waiter);
void scene_post(Scene *scene, Census *census); /* finishes it, as of now */

/* It holds until the next. */
const Snapshot *scene_snapshot(Scene *scene);
