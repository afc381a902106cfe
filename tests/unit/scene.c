#include "tests/unit/scene.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

Scene *scene_new(AggregatorOptions options)
{
    Scene *scene = alloc_zeroed(1, sizeof *scene);
    scene->symbols = symbols_new(256 << 20);
    scene->interval_ns = options.run.interval_ns ? options.run.interval_ns : NS_PER_MS;
    options.run = (RunInfo){.pid = SCENE_PID, .interval_ns = scene->interval_ns};
    options.origin_ns = clock_now_ns() + 3600 * NS_PER_S; /* the real clock then seals nothing */
    options.history_bytes = options.history_bytes ? options.history_bytes : 64 << 20;
    options.stall_ns = 100 * NS_PER_MS;
    scene->aggregator = aggregator_start(scene->symbols, &options, NULL);
    assert_non_null(scene->aggregator);
    scene_open(scene, 0, 1, STATE_ALL);
    return scene;
}

void scene_free(Scene *scene)
{
    for (int feed = 0; feed < SCENE_FEEDS; feed++) {
        scene_close(scene, feed);
        vec_done(&scene->changes[feed]);
    }
    aggregator_finish(scene->aggregator);
    snapshot_done(&scene->snapshot);
    aggregator_free(scene->aggregator);
    symbols_free(scene->symbols);
    free(scene);
}

void scene_open(Scene *scene, int feed, int32_t parent_pid, States known)
{
    scene->feeds[feed] =
        feed_new(&(ProcessInfo){.pid = SCENE_PID + feed, .parent_pid = parent_pid}, 1 << 20);
    CaptureRecord record = {FEED_CAPTURE,
                            {.known_states = known, .interval_ns = scene->interval_ns}};
    ring_write(&scene->feeds[feed]->ring, &record, sizeof record);
    aggregator_add_feed(scene->aggregator, scene->feeds[feed]);
}

void scene_close(Scene *scene, int feed)
{
    if (scene->feeds[feed])
        scene->feeds[feed]->closed = true;
    scene->feeds[feed] = NULL;
}

FunctionId scene_function(Scene *scene, const char *name)
{
    const char *at = strchr(name, '@');
    char *file = at ? alloc_format("%.*s", (int)(at - name), name) : alloc_string("/srv/app.py");
    Function function = {.file = symbols_intern_string(scene->symbols, file)};
    function.name = symbols_intern_string(scene->symbols, at ? at + 1 : name);
    free(file);
    return symbols_intern_function(scene->symbols, function);
}

static FrameId frame_of(Scene *scene, char *word)
{
    char *colon = strrchr(word, ':');
    if (!colon)
        return symbols_intern_marker(scene->symbols,
                                     strcmp(word, "<GC>") == 0 ? FRAME_GC : FRAME_UNREADABLE, NULL);
    *colon = '\0';
    return symbols_intern_line(scene->symbols, scene_function(scene, word),
                               (int32_t)strtol(colon + 1, NULL, 10));
}

StackId scene_stack(Scene *scene, const char *frames)
{
    char *words = alloc_string(frames);
    char *rest = NULL;
    StackId stack = 0;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        stack = symbols_intern_stack(scene->symbols, stack, frame_of(scene, word));
    free(words);
    return stack;
}

void scene_change(Scene *scene, ThreadChange change, const char *task_name)
{
    char name[TASK_NAME_BYTES] = "";
    snprintf(name, sizeof name, "%s", task_name);
    change.task_name_bytes = *name ? (uint16_t)((strlen(name) + 8) / 8 * 8) : 0;
    if (!change.tid)
        change.tid = (ThreadId)(SCENE_PID + 1000 * scene->feed) + change.slot;
    change.is_main = change.slot == 0;
    buffer_add(&scene->changes[scene->feed], &change, sizeof change);
    buffer_add(&scene->changes[scene->feed], name, change.task_name_bytes);
    scene->change_counts[scene->feed]++;
}

void scene_set(Scene *scene, uint32_t slot, const char *frames, States states)
{
    ThreadChange change = {.slot = slot, .stack = scene_stack(scene, frames), .states = states};
    scene_change(scene, change, "");
}

void scene_ticks(Scene *scene, int count)
{
    Buffer record = {0};
    while (count--) {
        scene->now_ns += scene->interval_ns;
        for (int feed = 0; feed < SCENE_FEEDS; feed++) {
            if (!scene->feeds[feed])
                continue;
            TickRecord tick = {FEED_TICK, scene->change_counts[feed], scene->now_ns,
                               scene->interval_ns};
            record.count = 0;
            buffer_add(&record, &tick, sizeof tick);
            if (tick.change_count)
                buffer_add(&record, scene->changes[feed].items, scene->changes[feed].count);
            scene->changes[feed].count = scene->change_counts[feed] = 0;
            while (!ring_write(&scene->feeds[feed]->ring, record.items, record.count))
                sched_yield();
        }
    }
    vec_done(&record);
}

uint32_t scene_task(Scene *scene, Census *census, const char *name, const char *frames,
                    uint32_t waiter)
{
    uint32_t index = (uint32_t)census->tasks.count;
    Task task = {.id = index + 1, .tid = SCENE_PID, .stack = scene_stack(scene, frames)};
    task.name = buffer_pool_text(&census->names, name);
    vec_push(&census->tasks, task);
    if (waiter != NO_INDEX)
        vec_push(&census->awaits, (Await){waiter, index});
    return index;
}

void scene_post(Scene *scene, Census *census)
{
    scene_snapshot(scene); /* so that it follows the ticks so far */
    census->tick = (Tick){.time_ns = scene->now_ns, .weight_ns = 100 * NS_PER_MS};
    census_finish(census);
    feed_post_census(scene->feeds[scene->feed], census);
}

const Snapshot *scene_snapshot(Scene *scene)
{
    snapshot_done(&scene->snapshot);
    scene->snapshot = aggregator_snapshot(scene->aggregator);
    return &scene->snapshot;
}
