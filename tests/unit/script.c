#include "tests/unit/script.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

Script *script_new(AggregatorOptions options)
{
    Script *script = alloc_zeroed(1, sizeof *script);
    script->interval_ns = options.run.interval_ns ? options.run.interval_ns : NS_PER_MS;
    options.run = (RunInfo){.pid = SCRIPT_PID, .interval_ns = script->interval_ns};
    options.origin_ns = clock_now_ns() + 3600 * NS_PER_S; /* the real clock then seals nothing */
    options.history_bytes = options.history_bytes ? options.history_bytes : 64 << 20;
    options.stall_ns = 100 * NS_PER_MS;
    script->aggregator = aggregator_start(&options, NULL);
    assert_non_null(script->aggregator);
    script->symbols = epochs_newer(aggregator_epochs(script->aggregator), NULL);
    script_open(script, 0, 1, STATE_ALL);
    return script;
}

void script_free(Script *script)
{
    for (int feed = 0; feed < SCRIPT_FEEDS; feed++) {
        script_close(script, feed);
        vec_done(&script->changes[feed]);
    }
    aggregator_finish(script->aggregator);
    snapshot_done(&script->snapshot);
    aggregator_free(script->aggregator);
    symbols_free(script->symbols);
    free(script);
}

void script_open(Script *script, int feed, int32_t parent_pid, States known)
{
    script->feeds[feed] = feed_new(&(ProcessInfo){.pid = SCRIPT_PID + feed,
                                                  .parent_pid = parent_pid,
                                                  .started_wall_ns = script->now_ns},
                                   aggregator_epochs(script->aggregator), 1 << 20);
    CaptureRecord record = {FEED_CAPTURE,
                            {.known_states = known, .interval_ns = script->interval_ns}};
    ring_write(&script->feeds[feed]->ring, &record, sizeof record);
    aggregator_add_feed(script->aggregator, script->feeds[feed]);
}

void script_close(Script *script, int feed)
{
    if (script->feeds[feed])
        script->feeds[feed]->closed = true;
    script->feeds[feed] = NULL;
}

FunctionId script_function(Script *script, const char *name)
{
    const char *at = strchr(name, '@');
    char *file = at ? alloc_format("%.*s", (int)(at - name), name) : alloc_string("/srv/app.py");
    Function function = {.file = symbols_intern_string(script->symbols, file)};
    function.name = symbols_intern_string(script->symbols, at ? at + 1 : name);
    free(file);
    return symbols_intern_function(script->symbols, function);
}

static FrameId frame_of(Script *script, char *word)
{
    char *colon = strrchr(word, ':');
    if (!colon)
        return symbols_intern_marker(script->symbols,
                                     strcmp(word, "<GC>") == 0 ? FRAME_GC : FRAME_UNREADABLE, NULL);
    *colon = '\0';
    return symbols_intern_line(script->symbols, script_function(script, word),
                               (int32_t)strtol(colon + 1, NULL, 10));
}

StackId script_stack(Script *script, const char *frames)
{
    char *words = alloc_string(frames);
    char *rest = NULL;
    StackId stack = 0;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        stack = symbols_intern_stack(script->symbols, stack, frame_of(script, word));
    free(words);
    return stack;
}

void script_change(Script *script, ThreadChange change, const char *task_name)
{
    char name[TASK_NAME_BYTES] = "";
    snprintf(name, sizeof name, "%s", task_name);
    change.task_name_bytes = *name ? (uint16_t)((strlen(name) + 8) / 8 * 8) : 0;
    if (!change.tid)
        change.tid = (ThreadId)(SCRIPT_PID + 1000 * script->feed) + change.slot;
    change.is_main = change.slot == 0;
    buffer_add(&script->changes[script->feed], &change, sizeof change);
    buffer_add(&script->changes[script->feed], name, change.task_name_bytes);
    script->change_counts[script->feed]++;
}

void script_set(Script *script, uint32_t slot, const char *frames, States states)
{
    ThreadChange change = {.slot = slot, .stack = script_stack(script, frames), .states = states};
    script_change(script, change, "");
}

void script_gauge(Script *script, GaugeKind gauge, int64_t value)
{
    script_snapshot(script); /* so that it follows the ticks so far */
    feed_post_gauge(script->feeds[script->feed], gauge, script->now_ns, value);
}

void script_ticks(Script *script, int count)
{
    Buffer record = {0};
    while (count--) {
        script->now_ns += script->interval_ns;
        for (int feed = 0; feed < SCRIPT_FEEDS; feed++) {
            if (!script->feeds[feed])
                continue;
            TickRecord tick = {FEED_TICK, script->change_counts[feed], script->now_ns,
                               script->interval_ns};
            record.count = 0;
            buffer_add(&record, &tick, sizeof tick);
            if (tick.change_count)
                buffer_add(&record, script->changes[feed].items, script->changes[feed].count);
            script->changes[feed].count = script->change_counts[feed] = 0;
            while (!ring_write(&script->feeds[feed]->ring, record.items, record.count))
                sched_yield();
        }
    }
    vec_done(&record);
}

uint32_t script_task(Script *script, Census *census, const char *name, const char *frames,
                     uint32_t waiter)
{
    uint32_t index = (uint32_t)census->tasks.count;
    Task task = {.id = index + 1, .tid = SCRIPT_PID, .stack = script_stack(script, frames)};
    task.name = buffer_pool_text(&census->names, name);
    vec_push(&census->tasks, task);
    if (waiter != NO_INDEX)
        vec_push(&census->awaits, (Await){waiter, index});
    return index;
}

void script_post(Script *script, Census *census)
{
    script_snapshot(script); /* so that it follows the ticks so far */
    census->tick = (Tick){.time_ns = script->now_ns, .weight_ns = 100 * NS_PER_MS};
    census_finish(census);
    feed_post_census(script->feeds[script->feed], census, script->symbols);
}

const Snapshot *script_snapshot(Script *script)
{
    snapshot_done(&script->snapshot);
    script->snapshot = aggregator_snapshot(script->aggregator);
    return &script->snapshot;
}
