/* Makes a recording with exactly the samples that a test asks for: tests/integration/composer.py
 * writes JSON arrays to standard input, one a line, and the .ttop goes to standard output. */
#include <cJSON.h>
#include <stdio.h>
#include <string.h>

#include "record/writer.h"

typedef struct {
    Symbols *symbols;
    Writer *writer;
    Segment *segment;
    Census *latest_census;
    VEC(FrameId) frames;
    VEC(StackId) stacks;
    Buffer out;
    const cJSON *next; /* the line's first value that is still unread */
} Composer;

static const cJSON *take(Composer *composer)
{
    const cJSON *value = composer->next;
    if (!value)
        abort();
    composer->next = value->next;
    return value;
}

static int64_t take_number(Composer *composer)
{
    return (int64_t)take(composer)->valuedouble;
}

static const char *take_text(Composer *composer)
{
    return take(composer)->valuestring;
}

static StringId take_string(Composer *composer)
{
    return symbols_intern_string(composer->symbols, take_text(composer));
}

static StackId take_stack(Composer *composer)
{
    return composer->stacks.items[take_number(composer)];
}

static TextOffset take_segment_text(Composer *composer)
{
    return segment_add_text(composer->segment, take_text(composer));
}

static void start(Composer *composer)
{
    RunInfo run = {.pid = (int32_t)take_number(composer)};
    run.start_wall_ns = take_number(composer) * 1000000000;
    run.interval_ns = take_number(composer);
    composer->writer = writer_start(&run, true, &composer->out);
}

static void add_frame(Composer *composer)
{
    Function function = {.kind = (FrameKind)take_number(composer)};
    function.name = take_string(composer);
    function.file = take_string(composer);
    function.first_line = (int32_t)take_number(composer);
    Frame frame = {.function = symbols_intern_function(composer->symbols, function)};
    frame.line = frame.end_line = (int32_t)take_number(composer);
    frame.opcode = take_string(composer);
    frame.column = (int32_t)take_number(composer);
    frame.end_column = (int32_t)take_number(composer);
    vec_push(&composer->frames, symbols_intern_frame(composer->symbols, frame));
}

static void add_stack(Composer *composer)
{
    StackId parent = take_stack(composer);
    FrameId frame = composer->frames.items[take_number(composer)];
    vec_push(&composer->stacks, symbols_intern_stack(composer->symbols, parent, frame));
}

static void begin_segment(Composer *composer)
{
    Segment *segment = composer->segment = segment_new();
    segment->symbols = symbols_retain(composer->symbols);
    segment->process.pid = (int32_t)take_number(composer);
    snprintf(segment->process.command, sizeof segment->process.command, "%s", take_text(composer));
    segment->process.started_wall_ns = take_number(composer) * 1000000000;
    segment->capture.known_states = (States)take_number(composer);
    segment->earlier_census = census_retain(composer->latest_census);
    segment->start_ns = segment->end_ns = take_number(composer);
    segment->capture.interval_ns = take_number(composer);
    for (int64_t left = take_number(composer); left > 0; left--) {
        segment->end_ns += segment->capture.interval_ns;
        segment_add_tick(segment, segment->end_ns, segment->capture.interval_ns);
    }
}

static void add_thread(Composer *composer)
{
    Thread thread = {.tid = (ThreadId)take_number(composer)};
    thread.name = take_segment_text(composer);
    thread.interpreter = (uint32_t)take_number(composer);
    thread.is_main = thread.tid == (ThreadId)composer->segment->process.pid;
    vec_push(&composer->segment->threads, thread);
}

/* Of the thread last added. */
static void add_run(Composer *composer)
{
    Segment *segment = composer->segment;
    Run run = {.thread = (uint32_t)segment->threads.count - 1, .task = NO_INDEX};
    run.first_tick = (uint32_t)take_number(composer);
    run.tick_count = (uint32_t)take_number(composer);
    run.stack = take_stack(composer);
    run.states = (States)take_number(composer);
    if (composer->next) {
        RunningTask task = {.id = (TaskId)take_number(composer)};
        task.name = take_segment_text(composer);
        run.task_depth = (uint16_t)take_number(composer);
        run.task = (uint32_t)segment->tasks.count;
        vec_push(&segment->tasks, task);
    }
    vec_push(&segment->runs, run);
}

/* Of the run last added. */
static void add_wait(Composer *composer)
{
    Wait wait = {.kind = (uint16_t)take_number(composer)};
    wait.call = take_string(composer);
    wait.on = take_string(composer);
    vec_last(&composer->segment->runs)->wait = symbols_intern_wait(composer->symbols, wait);
}

static void add_throttled(Composer *composer)
{
    Segment *segment = composer->segment;
    vec_push(&segment->gauges, (GaugeReading){.time_ns = segment->end_ns,
                                              .value = take_number(composer),
                                              .gauge = GAUGE_THROTTLED_NS});
}

static void add_event(Composer *composer)
{
    Event event = {.kind = (EventKind)take_number(composer)};
    event.start_ns = take_number(composer);
    event.length_ns = take_number(composer);
    event.tid = (ThreadId)take_number(composer);
    event.stack = take_stack(composer);
    event.task = (TaskId)take_number(composer);
    event.task_name = take_segment_text(composer);
    vec_push(&composer->segment->events, event);
}

/* At the segment's end, and standing for all of it. */
static void add_census(Composer *composer)
{
    Segment *segment = composer->segment;
    Census *census = census_new();
    census->tick =
        (Tick){.time_ns = segment->end_ns, .weight_ns = segment->end_ns - segment->start_ns};
    while (composer->next) {
        Task task = {.id = (TaskId)take_number(composer), .tid = (uint32_t)segment->process.pid};
        task.name = buffer_pool_text(&census->names, take_text(composer));
        task.stack = take_stack(composer);
        const Census *last = composer->latest_census;
        uint32_t known = last ? census_find(last, task.id) : NO_INDEX;
        task.first_seen_ns =
            known == NO_INDEX ? segment->end_ns : last->tasks.items[known].first_seen_ns;
        int64_t waiter = take_number(composer);
        if (waiter >= 0)
            vec_push(&census->awaits, (Await){(uint32_t)waiter, (uint32_t)census->tasks.count});
        vec_push(&census->tasks, task);
    }
    census_finish(census);
    vec_push(&segment->censuses, census);
    census_release(composer->latest_census);
    composer->latest_census = census_retain(census);
}

static void end_segment(Composer *composer)
{
    segment_finish(composer->segment);
    if (!writer_add(composer->writer, composer->segment, &composer->out))
        abort();
    segment_release(composer->segment);
}

static const struct {
    const char *word;
    void (*act)(Composer *composer);
} ACTIONS[] = {
    {"start", start},           {"frame", add_frame},         {"stack", add_stack},
    {"segment", begin_segment}, {"thread", add_thread},       {"run", add_run},
    {"event", add_event},       {"census", add_census},       {"end", end_segment},
    {"wait", add_wait},         {"throttled", add_throttled},
};

int main(void)
{
    Composer composer = {.symbols = symbols_new(SYMBOLS_LARGEST_BYTES)};
    vec_push(&composer.stacks, 0);
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;) {
        cJSON *values = cJSON_Parse(line);
        composer.next = values ? values->child : NULL;
        const char *word = take_text(&composer);
        for (size_t at = 0; at < COUNT_OF(ACTIONS); at++)
            if (strcmp(ACTIONS[at].word, word) == 0)
                ACTIONS[at].act(&composer);
        cJSON_Delete(values);
    }
    writer_finish(composer.writer, 0, &composer.out);
    fwrite(composer.out.items, 1, composer.out.count, stdout);
    free(line);
    census_release(composer.latest_census);
    vec_done(&composer.frames);
    vec_done(&composer.stacks);
    vec_done(&composer.out);
    symbols_free(composer.symbols);
    return 0;
}
