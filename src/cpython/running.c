#include "cpython/running.h"

#include "base/alloc.h"
#include "cpython/futures.h"
#include "cpython/loops.h"
#include "cpython/strings.h"

enum {
    RECENT_TASKS = 1024,
    CURRENT_TASK_LIMIT = 256, /* loops that are in a task at one moment */
    READS_BEFORE_FORGETTING = 4096,
    LOCAL_LIMIT = 64,
    FLOOR_LIMIT = 4096,
};

#define NO_DEPTH SIZE_MAX

typedef enum {
    ROLE_UNSEEN,
    ROLE_NONE,
    ROLE_RUNNER,   /* asyncio.run(), which calls a loop that may be written in C */
    ROLE_OVERRIDE, /* of a method of such a loop, if it comes next */
    ROLE_LOOP,
    ROLE_TURN,
    ROLE_CALLBACK,
    ROLE_COUNT
} Role;

static const struct {
    const char *file, *name;
    Role role;
} ROLES[] = {
    {"asyncio/runners.py", "run", ROLE_RUNNER},
    {"asyncio/runners.py", "close", ROLE_RUNNER},
    {"asyncio/runners.py", "_cancel_all_tasks", ROLE_RUNNER},
    {"asyncio/base_events.py", "run_forever", ROLE_LOOP},
    {"asyncio/base_events.py", "_run_once", ROLE_TURN},
    {"asyncio/events.py", "_run", ROLE_CALLBACK},
    {NULL, "run_until_complete", ROLE_OVERRIDE},
    {NULL, "run_forever", ROLE_OVERRIDE},
};

/* For each role, and for coroutines, the depth of the stack up to the last such frame; or 0. */
typedef struct {
    const LiveFrame *frames;
    size_t count;
    size_t after[ROLE_COUNT];
    size_t after_coroutine;
} Scene;

/* A loop that is written in C has no frame. The frame that called it is the deepest one that has
 * been on the stack every time that it was seen running. */
typedef struct {
    Address loop;
    size_t depth;
    Address address; /* of that frame */
    FrameId frame;
} Floor;

struct RunningReader {
    const Symbols *symbols;
    Objects objects;
    unsigned reads;
    VEC(uint8_t) roles; /* by function */
    Map floor_indexes;  /* by thread state */
    VEC(Floor) floors;
    FunctionId turn_function;
    Offset end_time; /* in the frames of `turn_function` */
    uint64_t ticks;
    DictEntries current;
    Buffer name;
    struct {
        Address coroutine, task;
    } recent[RECENT_TASKS];
};

RunningReader *running_reader_new(const Runtime *runtime, const Symbols *symbols)
{
    RunningReader *reader = alloc_zeroed(1, sizeof *reader);
    reader->symbols = symbols;
    objects_init(&reader->objects, &runtime->layout, NULL);
    return reader;
}

void running_reader_free(RunningReader *reader)
{
    if (!reader)
        return;
    objects_done(&reader->objects);
    vec_done(&reader->roles);
    map_done(&reader->floor_indexes);
    vec_done(&reader->floors);
    vec_done(&reader->current);
    vec_done(&reader->name);
    free(reader);
}

static bool ends_in(const char *text, char separator, const char *end)
{
    size_t length = strlen(text);
    size_t end_length = strlen(end);
    return length >= end_length && strcmp(text + length - end_length, end) == 0 &&
           (length == end_length || text[length - end_length - 1] == separator);
}

static Role find_role(const Symbols *symbols, FunctionId id)
{
    const Function *function = symbols_function(symbols, id);
    for (size_t at = 0; at < COUNT_OF(ROLES); at++)
        if (ends_in(symbols_string(symbols, function->name), '.', ROLES[at].name) &&
            (!ROLES[at].file ||
             ends_in(symbols_string(symbols, function->file), '/', ROLES[at].file)))
            return ROLES[at].role;
    return ROLE_NONE;
}

static Scene survey_stack(RunningReader *reader, const LiveFrame *frames, size_t count)
{
    Scene scene = {.frames = frames, .count = count};
    for (size_t at = 0; at < count; at++) {
        FunctionId function = frames[at].function;
        if (function >= reader->roles.count)
            vec_extend(&reader->roles, (size_t)function + 1);
        if (reader->roles.items[function] == ROLE_UNSEEN)
            reader->roles.items[function] = (uint8_t)find_role(reader->symbols, function);
        scene.after[reader->roles.items[function]] = at + 1;
        if (frames[at].code_flags & (CODE_COROUTINE | CODE_ITERABLE_COROUTINE))
            scene.after_coroutine = at + 1;
    }
    return scene;
}

/* Takes the task as the running one if its coroutine is on this stack. */
static bool tie(RunningReader *reader, const Scene *scene, Address address, Running *running)
{
    Objects *objects = &reader->objects;
    Future task;
    objects->failed = false;
    future_read(objects, address, NULL, &task);
    size_t depth = 0;
    while (depth < scene->count && scene->frames[depth].generator != task.coroutine)
        depth++;
    if (objects->failed || !task.coroutine || depth == scene->count)
        return false;
    task_read_name(objects, &task, NULL, &reader->name);
    if (objects->failed)
        return false;
    running->task = task_id(&task, &reader->name);
    running->depth = depth;
    memcpy(running->name, buffer_text(&reader->name), reader->name.count + 1);
    size_t slot = hash_word(0, task.coroutine) % RECENT_TASKS;
    reader->recent[slot].coroutine = task.coroutine;
    reader->recent[slot].task = address;
    return true;
}

static Address current_tasks_of(Objects *objects, const Asyncio *asyncio, Address thread_state)
{
    size_t count = asyncio->interpreter_count;
    if (count == 1)
        return asyncio->interpreters[0].current_tasks;
    Address interpreter = object_word(objects, thread_state, asyncio->layout.thread.interpreter);
    for (size_t at = 0; at < count; at++)
        if (asyncio->interpreters[at].interpreter == interpreter)
            return asyncio->interpreters[at].current_tasks;
    return 0;
}

static bool tie_current(RunningReader *reader, const Asyncio *asyncio, Address thread_state,
                        const Scene *scene, Running *running)
{
    Objects *objects = &reader->objects;
    if (asyncio->layout.thread.running_task != ABSENT) {
        Address task = object_word(objects, thread_state, asyncio->layout.thread.running_task);
        if (task && tie(reader, scene, task, running))
            return true;
    }
    dict_read(objects, current_tasks_of(objects, asyncio, thread_state), &reader->current);
    for (size_t at = 0; at < MIN(reader->current.count, CURRENT_TASK_LIMIT); at++)
        if (tie(reader, scene, reader->current.items[at].value, running))
            return true;
    return false;
}

/* A thread that is read on the move may be in another task by now. */
static void tie_recent(RunningReader *reader, const Scene *scene, Running *running)
{
    for (size_t at = scene->after_coroutine; at--;) {
        Address coroutine = scene->frames[at].generator;
        size_t slot = hash_word(0, coroutine) % RECENT_TASKS;
        if (coroutine && reader->recent[slot].coroutine == coroutine &&
            tie(reader, scene, reader->recent[slot].task, running))
            return;
    }
}

static Offset find_local(Objects *objects, const LiveFrame *frame, const char *name)
{
    const Layout *layout = objects->layout;
    Address code = untagged(object_word(objects, frame->address, layout->frame.code));
    size_t count;
    Address names = sequence_items(objects, object_word(objects, code, layout->code.local_names),
                                   LOCAL_LIMIT, &count);
    for (Offset at = 0; (size_t)at < count; at++)
        if (string_equals(layout, &objects->memory, object_word(objects, names, at * 8), name))
            return layout->frame.locals + at * 8;
    return ABSENT;
}

/* The handles of one turn all exist at once, so they differ in address. From turn to turn an
 * address recurs, but the time at which the turn began does not. */
static uint64_t read_step(RunningReader *reader, const Scene *scene)
{
    Objects *objects = &reader->objects;
    const Layout *layout = objects->layout;
    const LiveFrame *callback = &scene->frames[scene->after[ROLE_CALLBACK] - 1];
    objects->failed = false;
    uint64_t step = object_word(objects, callback->address, layout->frame.locals);
    if (!scene->after[ROLE_TURN])
        return step;
    const LiveFrame *turn = &scene->frames[scene->after[ROLE_TURN] - 1];
    if (turn->function != reader->turn_function) {
        reader->end_time = find_local(objects, turn, "end_time");
        reader->turn_function = objects->failed ? 0 : turn->function;
    }
    if (reader->end_time == ABSENT)
        return step;
    Address end_time = untagged(object_word(objects, turn->address, reader->end_time));
    return hash_word(step, object_word(objects, end_time, layout->object.body));
}

static Floor *floor_of(RunningReader *reader, Address thread_state)
{
    if (reader->floors.count == FLOOR_LIMIT) {
        reader->floors.count = 0;
        map_clear(&reader->floor_indexes);
    }
    uint64_t *number = map_slot(&reader->floor_indexes, thread_state);
    if (!*number) {
        vec_push(&reader->floors, (Floor){0});
        *number = reader->floors.count;
    }
    return &reader->floors.items[*number - 1];
}

/* A stack that was read on the move may lack its newest frames. */
static bool is_whole_stack(Objects *objects, Address thread_state, const Scene *scene)
{
    const Layout *layout = objects->layout;
    objects->failed = false;
    Address newest =
        layout->thread.frame != ABSENT
            ? object_word(objects, thread_state, layout->thread.frame)
            : object_word(objects, object_word(objects, thread_state, layout->thread.cframe),
                          layout->thread.cframe_frame);
    return !objects->failed && scene->count && newest == scene->frames[scene->count - 1].address;
}

static bool floor_stands(const Floor *floor, Address loop, const Scene *scene)
{
    if (floor->loop != loop || floor->depth > scene->count)
        return floor->loop == loop;
    const LiveFrame *frame = floor->depth ? &scene->frames[floor->depth - 1] : NULL;
    return !frame || (frame->address == floor->address && frame->frame == floor->frame);
}

static size_t floor_above_runner(const RunningReader *reader, const Scene *scene)
{
    size_t depth = scene->after[ROLE_RUNNER];
    while (depth < scene->count && !scene->frames[depth].generator &&
           reader->roles.items[scene->frames[depth].function] == ROLE_OVERRIDE)
        depth++;
    return depth;
}

/* The number of frames beneath the loop, as far as it is known: never too few. */
static size_t find_floor(RunningReader *reader, Address thread_state, Address loop,
                         const Scene *scene, const Running *running)
{
    if (scene->after[ROLE_RUNNER])
        return floor_above_runner(reader, scene);
    Floor *floor = floor_of(reader, thread_state);
    size_t depth = floor_stands(floor, loop, scene) ? floor->depth : NO_DEPTH;
    if (running->task && running->depth < depth)
        depth = running->depth;
    else if (scene->count < depth && is_whole_stack(&reader->objects, thread_state, scene))
        depth = scene->count;
    if (depth <= scene->count) {
        LiveFrame frame = depth ? scene->frames[depth - 1] : (LiveFrame){0};
        *floor = (Floor){loop, depth, frame.address, frame.frame};
    }
    return depth;
}

static const LoopHint *find_hint(const Asyncio *asyncio, Address thread_state)
{
    for (size_t at = 0, count = asyncio ? asyncio->loop_count : 0; at < count; at++)
        if (asyncio->loops[at].thread_state == thread_state)
            return &asyncio->loops[at];
    return NULL;
}

/* For a loop without frames, such as uvloop. One whose turns cannot be seen is taken to turn at
 * every tick, so that it is never accused of a stall. */
static void read_c_loop(RunningReader *reader, const LoopHint *hint, Address thread_state,
                        const Scene *scene, Running *running)
{
    Objects *objects = &reader->objects;
    Address loop = hint ? hint->loop : 0;
    running->step = ++reader->ticks;
    if (!loop || object_word(objects, hint->slot, 0) != loop) {
        running->states = running->task ? STATE_IN_LOOP | STATE_LOOP_BUSY : 0;
        running->needs_survey = true;
        return;
    }
    size_t floor = find_floor(reader, thread_state, loop, scene, running);
    running->states = STATE_IN_LOOP | (floor < scene->count ? STATE_LOOP_BUSY : 0);
    Address clock = hint->clock;
    if (floor < scene->count && clock) {
        const LiveFrame *first = &scene->frames[floor];
        running->step =
            hash_word(object_word(objects, clock, 0), first->generator + first->function);
    }
}

void running_read(RunningReader *reader, Memory *memory, const Asyncio *asyncio,
                  Address thread_state, const LiveFrame *frames, size_t frame_count,
                  Running *running)
{
    running->states = 0;
    running->step = running->task = running->depth = 0;
    running->name[0] = '\0';
    running->needs_survey = false;
    Scene scene = survey_stack(reader, frames, frame_count);
    size_t after_loop = MAX(scene.after[ROLE_LOOP], scene.after[ROLE_TURN]);
    bool has_frames = after_loop || scene.after[ROLE_CALLBACK];
    const LoopHint *hint = has_frames ? NULL : find_hint(asyncio, thread_state);
    if (!has_frames && !hint && !scene.after_coroutine && !scene.after[ROLE_RUNNER])
        return;

    reader->objects.source = memory;
    if (++reader->reads % READS_BEFORE_FORGETTING == 0)
        objects_forget(&reader->objects);
    if (asyncio && scene.after_coroutine > after_loop &&
        !tie_current(reader, asyncio, thread_state, &scene, running))
        tie_recent(reader, &scene, running);

    if (!has_frames) {
        read_c_loop(reader, hint, thread_state, &scene, running);
    } else if (scene.after[ROLE_CALLBACK] > after_loop) {
        running->states = STATE_IN_LOOP | STATE_LOOP_BUSY;
        running->step = read_step(reader, &scene);
    } else {
        running->states = STATE_IN_LOOP;
    }
    bool is_busy = running->states & STATE_LOOP_BUSY;
    running->step = is_busy ? running->step : 0;
    running->needs_survey = running->needs_survey || is_busy || !asyncio;
}
