#include "tests/unit/random_run.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "tests/unit/seeded.h"

enum { PROCESS_COUNT = 3 };

typedef struct {
    uint64_t state, size;
    Symbols *symbols;
} Dice;

static uint32_t below(Dice *dice, uint64_t limit)
{
    return (uint32_t)(seeded_next(&dice->state) % limit);
}

/* Of any magnitude up to `bits`. */
static uint64_t wide(Dice *dice, unsigned bits)
{
    unsigned shift = 63 - below(dice, bits);
    return seeded_next(&dice->state) >> shift;
}

static const char *text(Dice *dice)
{
    static const char *const TEXTS[] = {"",         "main",    "a;b\n\033[m", "/srv/app.py",
                                        "Task-123", "\\udc80", "naïve 関数 🐍"};
    return TEXTS[below(dice, COUNT_OF(TEXTS))];
}

static FrameId random_frame(Dice *dice)
{
    Symbols *symbols = dice->symbols;
    FrameKind kind = below(dice, 2 * FRAME_KIND_COUNT);
    bool is_compiled = kind == FRAME_COMPILED;
    if (kind != FRAME_PYTHON && kind != FRAME_TASK && kind != FRAME_LIBRARY && !is_compiled &&
        kind < FRAME_KIND_COUNT)
        return symbols_intern_marker(symbols, kind, kind == FRAME_OMITTED ? "<9 omitted>" : NULL);
    Function function = {.name = symbols_intern_string(symbols, text(dice))};
    function.file = symbols_intern_string(symbols, text(dice));
    function.first_line = (int32_t)wide(dice, 32);
    if (is_compiled) {
        Module module = {.path = symbols_intern_string(symbols, text(dice))};
        module.build_id = symbols_intern_string(symbols, text(dice));
        module.size_bytes = wide(dice, 32);
        function.kind = kind;
        function.module = symbols_intern_module(symbols, module);
    }
    Frame frame = {.function = symbols_intern_function(symbols, function)};
    frame.offset = is_compiled ? (uint32_t)wide(dice, 32) : 0;
    frame.line = (int32_t)wide(dice, 32);
    frame.end_line = (int32_t)wide(dice, 32);
    frame.column = (int32_t)wide(dice, 31) - 1;
    frame.end_column = (int32_t)wide(dice, 31) - 1;
    frame.opcode = symbols_intern_string(symbols, text(dice));
    return symbols_intern_frame(symbols, frame);
}

static StackId random_stack(Dice *dice)
{
    StackId stack = below(dice, symbols_stack_count(dice->symbols));
    for (uint32_t left = below(dice, 3); left; left--)
        stack = symbols_intern_stack(dice->symbols, stack, random_frame(dice));
    return stack;
}

static WaitId random_wait(Dice *dice, uint32_t *waited_ms)
{
    if (below(dice, 2))
        return 0;
    Wait wait = {.kind = (uint16_t)below(dice, WAIT_KIND_COUNT)};
    wait.flags = (uint16_t)wide(dice, 16);
    wait.call = symbols_intern_string(dice->symbols, text(dice));
    wait.on = symbols_intern_string(dice->symbols, text(dice));
    wait.held_at = below(dice, 2) ? random_frame(dice) : 0;
    wait.holder = wide(dice, 64);
    wait.object = wide(dice, 64);
    *waited_ms = (uint32_t)wide(dice, 32);
    return symbols_intern_wait(dice->symbols, wait);
}

static uint16_t depth_within(Dice *dice, StackId stack)
{
    return (uint16_t)below(dice, symbols_stack(dice->symbols, stack)->depth + 1);
}

static Census *random_census(Dice *dice, int64_t time_ns)
{
    Census *census = census_new();
    census->tick = (Tick){.time_ns = time_ns, .weight_ns = (int64_t)wide(dice, 40)};
    census->partial = below(dice, 2);
    text_copy_clean(census->unfit, sizeof census->unfit, below(dice, 2) ? text(dice) : "");
    for (uint32_t left = below(dice, dice->size); left; left--) {
        Task task = {.id = wide(dice, 64)};
        task.first_seen_ns = (int64_t)wide(dice, 50);
        task.tid = (uint32_t)wide(dice, 32);
        task.name = buffer_pool_text(&census->names, text(dice));
        task.stack = random_stack(dice);
        task.flags = (uint8_t)below(dice, 4);
        task.runtime = (uint8_t)below(dice, TASK_RUNTIME_COUNT);
        task.wait = random_wait(dice, &task.waited_ms);
        vec_push(&census->tasks, task);
    }
    for (uint32_t left = below(dice, census->tasks.count + 1); left; left--) {
        uint32_t waiter = below(dice, census->tasks.count);
        vec_push(&census->awaits, (Await){waiter, below(dice, census->tasks.count)});
    }
    census_finish(census);
    return census;
}

static void fill_head(Dice *dice, Segment *segment)
{
    ProcessInfo *process = &segment->process;
    process->parent_pid = (int32_t)wide(dice, 31);
    process->hexversion = (uint32_t)wide(dice, 32);
    process->free_threaded = below(dice, 2);
    process->started_wall_ns = (int64_t)wide(dice, 62);
    snprintf(process->version, sizeof process->version, "%s", text(dice));
    snprintf(process->command, sizeof process->command, "%*s", below(dice, 2) ? 511 : 0, "x");
    snprintf(process->directory, sizeof process->directory, "%s", text(dice));
    segment->capture.method = below(dice, CAPTURE_COUNT);
    segment->capture.known_states = (States)below(dice, STATE_ALL + 1);
    segment->capture.interval_ns = (int64_t)wide(dice, 40);
    snprintf(segment->capture.reason, sizeof segment->capture.reason, "%s", text(dice));
    for (uint32_t left = below(dice, dice->size); left; left--) {
        uint64_t value = wide(dice, 64);
        segment->counters.of[below(dice, COUNTER_COUNT)] = value;
    }
    segment->own_cpu_ns = (int64_t)wide(dice, 40);
    segment->is_last = below(dice, 8) == 0;
}

static void fill_ticks(Dice *dice, Segment *segment)
{
    int64_t time_ns = segment->start_ns;
    for (uint32_t left = below(dice, 4 * dice->size); left; left--) {
        int64_t gap_ns = (int64_t)wide(dice, 24) * NS_PER_US;
        int64_t weights_ns[] = {gap_ns, NS_PER_MS, (int64_t)wide(dice, 24) * NS_PER_US};
        segment_add_tick(segment, time_ns += gap_ns, weights_ns[below(dice, COUNT_OF(weights_ns))]);
    }
    segment->end_ns = time_ns + 100 * NS_PER_US;
}

static void fill_runs(Dice *dice, Segment *segment)
{
    for (uint32_t left = below(dice, dice->size); left; left--) {
        RunningTask task = {.id = wide(dice, 64)};
        task.name = segment_add_text(segment, text(dice));
        task.runtime = below(dice, TASK_RUNTIME_COUNT);
        task.caller = below(dice, segment->tasks.count + 1);
        if (task.caller)
            task.caller_span = (CallerSpan){(uint16_t)below(dice, 3), (uint16_t)below(dice, 3)};
        vec_push(&segment->tasks, task);
    }
    for (uint32_t left = 1 + below(dice, dice->size); left; left--) {
        Thread thread = {.tid = wide(dice, 64)};
        thread.interpreter = (uint32_t)wide(dice, 32);
        thread.name = segment_add_text(segment, text(dice));
        thread.is_main = below(dice, 2);
        vec_push(&segment->threads, thread);
    }
    uint32_t *end_ticks = alloc_zeroed(segment->threads.count, sizeof *end_ticks);
    for (uint64_t left = 3 * dice->size; left; left--) {
        Run run = {.thread = below(dice, segment->threads.count)};
        run.first_tick = end_ticks[run.thread] + below(dice, 2);
        run.tick_count = 1 + below(dice, dice->size);
        if (run.first_tick + run.tick_count > segment->ticks.count)
            continue;
        end_ticks[run.thread] = run.first_tick + run.tick_count;
        run.stack = random_stack(dice);
        run.task = below(dice, segment->tasks.count + 1) - 1;
        run.task_depth = run.task == NO_INDEX ? 0 : depth_within(dice, run.stack);
        run.states = (States)below(dice, STATE_ALL + 1);
        run.wait = random_wait(dice, &run.waited_ms);
        vec_push(&segment->runs, run);
    }
    free(end_ticks);
}

static void fill_events(Dice *dice, Segment *segment)
{
    for (uint32_t left = below(dice, 3); left; left--) {
        Event event = {.kind = below(dice, EVENT_KIND_COUNT)};
        event.length_ns = (int64_t)wide(dice, 40);
        event.start_ns = segment->end_ns - event.length_ns;
        event.tid = wide(dice, 64);
        event.task = wide(dice, 64);
        event.task_name = segment_add_text(segment, text(dice));
        event.stack = random_stack(dice);
        event.task_depth = depth_within(dice, event.stack);
        event.unfinished = below(dice, 2);
        vec_push(&segment->events, event);
    }
}

static void fill_gauges(Dice *dice, Segment *segment)
{
    for (uint32_t left = below(dice, dice->size); left; left--) {
        GaugeReading reading = {.time_ns = segment->end_ns - left * NS_PER_US};
        reading.gauge = below(dice, GAUGE_KIND_COUNT);
        reading.value = (int64_t)wide(dice, 63);
        reading.is_repeat = below(dice, 2);
        vec_push(&segment->gauges, reading);
    }
}

static Segment *random_segment(Dice *dice, int32_t pid, const Segment *before)
{
    Segment *segment = segment_new();
    segment->symbols = symbols_retain(dice->symbols);
    segment->process.pid = pid;
    segment->start_ns = before ? before->end_ns : NS_PER_S;
    fill_head(dice, segment);
    fill_ticks(dice, segment);
    fill_runs(dice, segment);
    fill_events(dice, segment);
    fill_gauges(dice, segment);
    if (before && !before->is_last)
        segment->earlier_census = census_retain(segment_latest_census(before));
    else if (below(dice, 2))
        segment->earlier_census = random_census(dice, segment->start_ns);
    for (uint32_t left = below(dice, 3); left; left--)
        vec_push(&segment->censuses, random_census(dice, segment->end_ns - left * NS_PER_US));
    segment_finish(segment);
    return segment;
}

RandomRun random_run(uint64_t seed, size_t segment_count, uint64_t size)
{
    Dice dice = {seed, size, symbols_new(4 << 20)};
    uint32_t flags = below(&dice, 32);
    RandomRun run = {.symbols = dice.symbols,
                     .info = {.hide_gc = flags & 1,
                              .main_thread = flags & 2,
                              .subprocesses = flags & 4,
                              .opcodes = flags & 8,
                              .native = flags & 16}};
    run.info.start_wall_ns = (int64_t)wide(&dice, 62);
    run.info.interval_ns = 1 + (int64_t)wide(&dice, 40);
    run.info.pid = (int32_t)wide(&dice, 31);
    run.info.mode = below(&dice, MODE_COUNT);
    run.info.async = below(&dice, ASYNC_ALL + 1);
    Segment *latest[PROCESS_COUNT] = {0};
    while (run.segments.count < segment_count) {
        uint32_t process = below(&dice, PROCESS_COUNT);
        latest[process] = random_segment(&dice, (int32_t)process, latest[process]);
        vec_push(&run.segments, latest[process]);
    }
    return run;
}

void random_run_done(RandomRun *run)
{
    for (size_t at = 0; at < run->segments.count; at++)
        segment_release(run->segments.items[at]);
    vec_done(&run->segments);
    symbols_free(run->symbols);
}

static void describe_row(Buffer *out, const char *text, const uint64_t *values, size_t count)
{
    buffer_format(out, "\n[%s]", text);
    for (size_t at = 0; at < count; at++)
        buffer_format(out, " %" PRIx64, values[at]);
}

#pragma GCC diagnostic ignored "-Wsign-conversion"
#define ROW(text, ...)                                                                             \
    describe_row(out, (text), (const uint64_t[]){__VA_ARGS__},                                     \
                 COUNT_OF(((const uint64_t[]){__VA_ARGS__})))

static void describe_frame(Buffer *out, const Symbols *symbols, FrameId id)
{
    const Frame *frame = symbols_frame(symbols, id);
    const Function *function = symbols_function(symbols, frame->function);
    const Module *module = symbols_module(symbols, function->module);
    ROW(symbols_string(symbols, function->name), function->kind);
    ROW(symbols_string(symbols, function->file), function->first_line);
    ROW(symbols_string(symbols, frame->opcode), frame->line, frame->end_line, frame->column,
        frame->end_column);
    ROW(symbols_string(symbols, module->path), frame->offset);
    ROW(symbols_string(symbols, module->build_id), module->size_bytes);
}

static void describe_stack(Buffer *out, const Symbols *symbols, StackId id)
{
    for (; id; id = symbols_stack(symbols, id)->parent)
        describe_frame(out, symbols, symbols_stack(symbols, id)->frame);
}

static void describe_wait(Buffer *out, const Symbols *symbols, WaitId id, uint32_t waited_ms)
{
    const Wait *wait = symbols_wait(symbols, id);
    ROW(symbols_string(symbols, wait->call), id != 0, wait->kind, wait->flags, waited_ms);
    ROW(symbols_string(symbols, wait->on), wait->holder, wait->object);
    describe_frame(out, symbols, wait->held_at);
}

static void describe_census(Buffer *out, const Symbols *symbols, const Census *census)
{
    ROW(census->unfit, census->tick.time_ns, census->tick.weight_ns, census->partial);
    for (size_t at = 0; at < census->tasks.count; at++) {
        const Task *task = &census->tasks.items[at];
        ROW(census_name(census, task), task->id, task->first_seen_ns, task->tid, task->parent,
            task->flags, census->by_id[at], task->runtime);
        describe_wait(out, symbols, task->wait, task->waited_ms);
        describe_stack(out, symbols, task->stack);
    }
    for (size_t at = 0; at < census->awaits.count; at++)
        ROW("await", census->awaits.items[at].waiter, census->awaits.items[at].awaited);
}

static void describe_head(Buffer *out, const Segment *segment)
{
    const ProcessInfo *process = &segment->process;
    const CaptureInfo *capture = &segment->capture;
    ROW("segment", segment->start_ns, segment->end_ns, segment->own_cpu_ns, segment->is_last);
    ROW(process->command, process->pid, process->parent_pid);
    ROW(process->version, process->hexversion, process->free_threaded);
    ROW(process->directory, process->started_wall_ns);
    ROW(capture->reason, capture->method, capture->known_states, capture->interval_ns);
    describe_row(out, "counters", segment->counters.of, COUNTER_COUNT);
}

Buffer describe_segment(const Segment *segment, const Symbols *symbols, bool with_earlier_census)
{
    Buffer description = {0};
    Buffer *out = &description;
    describe_head(out, segment);
    for (size_t at = 0; at < segment->ticks.count; at++) {
        const Tick *tick = &segment->ticks.items[at];
        ROW("tick", tick->time_ns, tick->weight_ns, tick->earlier_ns);
    }
    for (size_t at = 0; at < segment->threads.count; at++) {
        const Thread *thread = &segment->threads.items[at];
        ROW(segment_text(segment, thread->name), thread->tid, thread->interpreter, thread->is_main);
    }
    for (size_t at = 0; at < segment->tasks.count; at++)
        ROW(segment_text(segment, segment->tasks.items[at].name), segment->tasks.items[at].id,
            segment->tasks.items[at].runtime, segment->tasks.items[at].caller,
            segment->tasks.items[at].caller_span.gap, segment->tasks.items[at].caller_span.frames);
    for (size_t at = 0; at < segment->runs.count; at++) {
        const Run *run = &segment->runs.items[at];
        ROW("run", run->thread, run->first_tick, run->tick_count, run->task, run->task_depth,
            run->states);
        describe_stack(out, symbols, run->stack);
        describe_wait(out, symbols, run->wait, run->waited_ms);
    }
    for (size_t at = 0; at < segment->gauges.count; at++) {
        const GaugeReading *reading = &segment->gauges.items[at];
        ROW("gauge", reading->gauge, reading->time_ns, reading->value, reading->is_repeat);
    }
    for (size_t at = 0; at < segment->events.count; at++) {
        const Event *event = &segment->events.items[at];
        ROW(segment_text(segment, event->task_name), event->kind, event->start_ns, event->length_ns,
            event->tid, event->task, event->task_depth, event->unfinished);
        describe_stack(out, symbols, event->stack);
    }
    for (size_t at = 0; at < segment->censuses.count; at++)
        describe_census(out, symbols, segment->censuses.items[at]);
    ROW("earlier", with_earlier_census);
    if (with_earlier_census && segment->earlier_census)
        describe_census(out, symbols, segment->earlier_census);
    return description;
}
