#include "record/decoder.h"

#include "base/clock.h"
#include "record/columns.h"
#include "record/field.h"
#include "record/inventories.h"

#define TIME_LIMIT_US (RECORDED_TIME_LIMIT_NS / NS_PER_US)

enum { USUAL_MOST_IDS = 250 };

typedef VEC(uint32_t) Ids; /* by a symbol's number in the chunk: its id in the table */

typedef struct {
    Symbols *symbols;
    Cursor columns[COLUMN_COUNT];
    Cursor *head; /* also failed for whatever is wrong between columns */
    Ids strings, modules, functions, frames, stacks, waits;
    Buffer text;
    TaskId last_task;
    uint32_t last_waited_ms;
    size_t census_task_count, await_count;
    int64_t weight_ns;
} Decoder;

static int64_t take_time(Cursor *cursor)
{
    return field_signed(cursor, 0, RECORDED_TIME_LIMIT_NS);
}

static inline int32_t take_int32(Cursor *cursor, int32_t base)
{
    return (int32_t)field_after(cursor, base, INT32_MIN, INT32_MAX);
}

static inline uint32_t take_id(Cursor *cursor, const Ids *ids)
{
    return ids->items[field_unsigned(cursor, ids->count - 1)];
}

static inline uint32_t take_sparse_id(Cursor *cursor, const Ids *ids)
{
    return ids->items[field_sparse(cursor, ids->count - 1)];
}

/* Each item takes at least a byte of `column`, so a count cannot claim more than the file holds. */
static size_t take_count(Decoder *decoder, Column column, size_t already)
{
    return field_unsigned(decoder->head,
                          MIN(decoder->columns[column].left, CHUNK_ITEM_LIMIT - already));
}

static TaskId take_task_id(Decoder *decoder)
{
    return decoder->last_task += (uint64_t)cursor_zigzag(&decoder->columns[COLUMN_TASK_IDS]);
}

static const char *take_name(Decoder *decoder)
{
    return field_text(&decoder->columns[COLUMN_NAMES], &decoder->text);
}

/* What does not fit is cut between characters. */
static void take_fixed_text(Decoder *decoder, char *to, size_t size_bytes)
{
    const char *text = field_text(decoder->head, &decoder->text);
    size_t length = strnlen(text, size_bytes - 1);
    while ((text[length] & 0xC0) == 0x80)
        length--;
    memcpy(to, text, length);
}

/* A full symbol table may have cut the stack short of the task's coroutine. */
static uint16_t take_task_depth(const Decoder *decoder, Cursor *cursor, StackId stack)
{
    uint64_t depth = field_unsigned(cursor, UINT16_MAX);
    return (uint16_t)MIN(depth, symbols_stack(decoder->symbols, stack)->depth);
}

static void add_weight(Decoder *decoder, int64_t weight_ns)
{
    if (weight_ns > RECORDED_WEIGHT_LIMIT_NS - decoder->weight_ns)
        cursor_fail(decoder->head);
    else
        decoder->weight_ns += weight_ns;
}

static uint32_t take_string(Decoder *decoder, Cursor *cursor)
{
    const char *text = field_text(cursor, &decoder->text);
    return cursor->failed ? 0 : symbols_intern_string(decoder->symbols, text);
}

static uint32_t take_module(Decoder *decoder, Cursor *cursor)
{
    cursor_varint(cursor); /* ROW_BEGINS */
    Module module = {.path = take_sparse_id(cursor, &decoder->strings)};
    module.build_id = take_sparse_id(cursor, &decoder->strings);
    module.size_bytes = field_sparse(cursor, UINT32_MAX);
    return symbols_intern_module(decoder->symbols, module);
}

/* A kind from a later release becomes a marker that keeps its name. */
static uint32_t take_function(Decoder *decoder, Cursor *cursor)
{
    Function function = {.kind = field_kind(cursor, FRAME_KIND_COUNT, FRAME_KIND_COUNT)};
    function.name = take_id(cursor, &decoder->strings);
    function.file = take_id(cursor, &decoder->strings);
    function.first_line = take_int32(cursor, 0);
    function.module = take_sparse_id(&decoder->columns[COLUMN_FUNCTION_MODULES], &decoder->modules);
    if (function.kind == FRAME_KIND_COUNT)
        function = (Function){.name = function.name, .kind = FRAME_NATIVE};
    bool has_file = function.kind == FRAME_PYTHON || function.kind == FRAME_COMPILED;
    if (function.kind == FRAME_TASK || (function.file && !has_file))
        cursor_fail(cursor);
    return cursor->failed ? 0 : symbols_intern_function(decoder->symbols, function);
}

static uint32_t take_frame(Decoder *decoder, Cursor *cursor)
{
    Frame frame = {.function = take_id(cursor, &decoder->functions)};
    frame.line = take_int32(cursor, 0);
    frame.end_line = take_int32(cursor, frame.line);
    frame.column = (int32_t)field_signed(cursor, NO_COLUMN, INT32_MAX);
    frame.end_column = (int32_t)field_signed(cursor, NO_COLUMN, INT32_MAX);
    frame.opcode = take_id(cursor, &decoder->strings);
    frame.offset = (uint32_t)field_sparse(&decoder->columns[COLUMN_FRAME_OFFSETS], UINT32_MAX);
    frame.callee = take_sparse_id(&decoder->columns[COLUMN_FRAME_CALLEES], &decoder->strings);
    if (!frame.function)
        cursor_fail(cursor);
    return cursor->failed ? 0 : symbols_intern_frame(decoder->symbols, frame);
}

static uint32_t take_stack(Decoder *decoder, Cursor *cursor)
{
    size_t number = decoder->stacks.count;
    uint64_t distance = field_unsigned(cursor, number);
    StackId parent = distance ? decoder->stacks.items[number - distance] : 0;
    FrameId frame = take_id(&decoder->columns[COLUMN_STACK_FRAMES], &decoder->frames);
    if (!distance || !frame ||
        symbols_stack(decoder->symbols, parent)->depth >= RECORDED_DEPTH_LIMIT)
        cursor_fail(cursor);
    return cursor->failed ? 0 : symbols_intern_stack(decoder->symbols, parent, frame);
}

static uint32_t take_wait(Decoder *decoder, Cursor *cursor)
{
    cursor_varint(cursor); /* ROW_BEGINS */
    Wait wait = {.kind = (uint16_t)field_sparse_kind(cursor, WAIT_KIND_COUNT, WAIT_OTHER)};
    wait.flags = (uint16_t)field_sparse(cursor, UINT64_MAX);
    wait.call = take_sparse_id(cursor, &decoder->strings);
    wait.on = take_sparse_id(cursor, &decoder->strings);
    wait.held_at = take_sparse_id(cursor, &decoder->frames);
    wait.holder = field_sparse(cursor, UINT64_MAX);
    wait.object = field_sparse(cursor, UINT64_MAX);
    return symbols_intern_wait(decoder->symbols, wait);
}

static WaitId take_wait_and_length(Decoder *decoder, Column column, uint32_t *waited_ms)
{
    Cursor *cursor = &decoder->columns[column];
    uint64_t number = field_sparse(cursor, decoder->waits.count - 1);
    if (number)
        decoder->last_waited_ms =
            (uint32_t)field_sparse_after(cursor, decoder->last_waited_ms, UINT32_MAX);
    *waited_ms = number ? decoder->last_waited_ms : 0;
    return decoder->waits.items[number];
}

static uint8_t take_runtime(Decoder *decoder)
{
    return (uint8_t)field_sparse_kind(&decoder->columns[COLUMN_TASK_RUNTIMES], TASK_RUNTIME_COUNT,
                                      TASKS_OTHER);
}

static inline void take_table(Decoder *decoder, Column column, Ids *ids,
                              uint32_t (*take)(Decoder *, Cursor *))
{
    Cursor *cursor = &decoder->columns[column];
    vec_reserve(ids, MIN(cursor->left + 1, USUAL_MOST_IDS));
    vec_push(ids, 0);
    while (cursor->left && ids->count <= CHUNK_ITEM_LIMIT) {
        uint32_t id = take(decoder, cursor);
        vec_push(ids, id);
    }
    if (cursor->left)
        cursor_fail(cursor);
}

static void take_process(Decoder *decoder, ProcessInfo *process)
{
    Cursor *head = decoder->head;
    process->pid = (int32_t)field_unsigned(head, INT32_MAX);
    process->parent_pid = (int32_t)field_unsigned(head, INT32_MAX);
    process->hexversion = (uint32_t)field_unsigned(head, UINT32_MAX);
    process->free_threaded = field_unsigned(head, true);
    process->started_wall_ns = field_signed(head, 0, RECORDED_WALL_LIMIT_NS);
    take_fixed_text(decoder, process->version, sizeof process->version);
    take_fixed_text(decoder, process->command, sizeof process->command);
    take_fixed_text(decoder, process->directory, sizeof process->directory);
}

/* A key from a later release is passed over. */
static void take_counters(Decoder *decoder, Counters *counters)
{
    for (const char *key; *(key = field_text(decoder->head, &decoder->text));) {
        uint64_t value = cursor_varint(decoder->head);
        for (size_t at = 0; at < COUNTER_COUNT; at++)
            if (strcmp(key, COUNTER_INFO[at].key) == 0)
                counters->of[at] = value;
    }
}

static void take_head(Decoder *decoder, Segment *segment)
{
    Cursor *head = decoder->head;
    segment->start_ns = take_time(head);
    segment->end_ns = field_signed(head, segment->start_ns, RECORDED_TIME_LIMIT_NS);
    segment->own_cpu_ns = take_time(head);
    segment->is_last = field_unsigned(head, true);
    uint64_t exit = field_sparse(&decoder->columns[COLUMN_EXIT], UINT16_MAX + 2);
    segment->exit = (ProcessExit){exit > 0, exit > 1, (uint16_t)(exit > 1 ? exit - 2 : 0)};
    take_process(decoder, &segment->process);
    segment->capture.method = field_kind(head, CAPTURE_COUNT, CAPTURE_AUTO);
    segment->capture.known_states = (States)(cursor_varint(head) & STATE_ALL);
    segment->capture.interval_ns = take_time(head);
    take_fixed_text(decoder, segment->capture.reason, sizeof segment->capture.reason);
    take_counters(decoder, &segment->counters);
}

static void take_ticks(Decoder *decoder, Segment *segment)
{
    Cursor *columns = decoder->columns;
    size_t count = take_count(decoder, COLUMN_GAP_LOW_BYTES, 0);
    const uint8_t *low_bytes = cursor_bytes(&columns[COLUMN_GAP_LOW_BYTES], count);
    vec_reserve(&segment->ticks, count);
    int64_t time_us = segment->start_ns / NS_PER_US;
    int64_t usual_us = 0;
    int64_t total_us = 0;
    for (size_t at = 0; at < count; at++) {
        int64_t high = field_signed(&columns[COLUMN_GAP_HIGH_BITS], 0, TIME_LIMIT_US >> 8);
        int64_t gap_us = high << 8 | low_bytes[at];
        int64_t code = (int64_t)field_unsigned(&columns[COLUMN_WEIGHTS], TIME_LIMIT_US);
        usual_us = code >= 2 ? code - 2 : usual_us;
        int64_t weight_us = code ? usual_us : gap_us;
        time_us += gap_us;
        total_us += weight_us;
        if (time_us > segment->end_ns / NS_PER_US || time_us * NS_PER_US < segment->start_ns ||
            total_us > TIME_LIMIT_US) {
            cursor_fail(decoder->head);
            return;
        }
        segment->ticks.items[segment->ticks.count++] =
            (Tick){time_us * NS_PER_US, weight_us * NS_PER_US, (total_us - weight_us) * NS_PER_US};
    }
}

static void take_threads_and_tasks(Decoder *decoder, Segment *segment)
{
    Cursor *threads = &decoder->columns[COLUMN_THREADS];
    Thread thread = {0};
    for (size_t left = take_count(decoder, COLUMN_THREADS, 0); left; left--) {
        thread.tid += (uint64_t)cursor_zigzag(threads);
        thread.interpreter = (uint32_t)field_unsigned(threads, UINT32_MAX);
        thread.is_main = field_unsigned(threads, true);
        thread.name = segment_add_text(segment, take_name(decoder));
        vec_push(&segment->threads, thread);
    }
    for (size_t left = take_count(decoder, COLUMN_TASK_IDS, 0); left; left--) {
        RunningTask task = {.id = take_task_id(decoder)};
        task.name = segment_add_text(segment, take_name(decoder));
        task.runtime = take_runtime(decoder);
        Cursor *callers = &decoder->columns[COLUMN_TASK_CALLERS];
        task.caller = (uint32_t)field_sparse(callers, segment->tasks.count);
        if (task.caller) {
            task.caller_span.gap = (uint16_t)field_sparse(callers, UINT16_MAX);
            task.caller_span.frames = (uint16_t)field_sparse(callers, UINT16_MAX);
        }
        vec_push(&segment->tasks, task);
    }
}

static void take_run_contents(Decoder *decoder, const Segment *segment, Run *run)
{
    Cursor *tasks = &decoder->columns[COLUMN_RUN_TASKS];
    run->stack = take_id(&decoder->columns[COLUMN_RUN_STACKS], &decoder->stacks);
    run->states = (States)(cursor_varint(&decoder->columns[COLUMN_RUN_STATES]) & STATE_ALL);
    uint32_t task = (uint32_t)field_unsigned(tasks, segment->tasks.count);
    run->task = task ? task - 1 : NO_INDEX;
    run->task_depth = task ? take_task_depth(decoder, tasks, run->stack) : 0;
    run->wait = take_wait_and_length(decoder, COLUMN_RUN_WAITS, &run->waited_ms);
}

static void take_runs(Decoder *decoder, Segment *segment)
{
    Cursor *columns = decoder->columns;
    size_t left = take_count(decoder, COLUMN_RUN_LENGTHS, 0);
    uint32_t *end_ticks = alloc_zeroed(segment->threads.count, sizeof *end_ticks);
    uint64_t sample_count = 0;
    vec_reserve(&segment->runs, left);
    for (Run run = {0}; left; left--) {
        run.thread = (uint32_t)field_after(&columns[COLUMN_RUN_THREADS], run.thread, 0,
                                           (int64_t)segment->threads.count - 1);
        if (columns[COLUMN_RUN_THREADS].failed)
            break;
        uint32_t *end = &end_ticks[run.thread];
        *end += (uint32_t)field_unsigned(&columns[COLUMN_RUN_GAPS], segment->ticks.count - *end);
        run.first_tick = *end;
        run.tick_count =
            (uint32_t)field_unsigned(&columns[COLUMN_RUN_LENGTHS], segment->ticks.count - *end);
        *end += run.tick_count;
        sample_count += run.tick_count;
        if (run.tick_count == 0 || sample_count > CHUNK_SAMPLE_LIMIT)
            break;
        take_run_contents(decoder, segment, &run);
        add_weight(decoder, ticks_weight_ns(&segment->ticks.items[run.first_tick], run.tick_count));
        vec_push(&segment->runs, run);
    }
    if (left)
        cursor_fail(decoder->head);
    free(end_ticks);
}

static void take_events(Decoder *decoder, Segment *segment)
{
    Cursor *events = &decoder->columns[COLUMN_EVENTS];
    for (size_t left = take_count(decoder, COLUMN_EVENTS, 0); left; left--) {
        uint64_t kind = cursor_varint(events);
        Event event = {.start_ns =
                           field_signed(events, -RECORDED_TIME_LIMIT_NS, RECORDED_TIME_LIMIT_NS)};
        event.length_ns = take_time(events);
        event.tid = cursor_varint(events);
        event.stack = take_id(events, &decoder->stacks);
        event.task_depth = take_task_depth(decoder, events, event.stack);
        event.unfinished = field_unsigned(events, true);
        event.task = take_task_id(decoder);
        event.task_name = segment_add_text(segment, take_name(decoder));
        if (kind >= EVENT_KIND_COUNT)
            continue; /* from a later release */
        event.kind = (EventKind)kind;
        add_weight(decoder, event.length_ns);
        vec_push(&segment->events, event);
    }
}

static void take_gauges(Decoder *decoder, Segment *segment)
{
    Cursor *cursor = &decoder->columns[COLUMN_GAUGES];
    int64_t values[GAUGE_KIND_COUNT] = {0};
    int64_t time_us = segment->start_ns / NS_PER_US;
    while (cursor->left && segment->gauges.count < CHUNK_ITEM_LIMIT) {
        GaugeReading reading = {.is_repeat = cursor_varint(cursor) > ROW_BEGINS};
        reading.gauge = field_sparse_kind(cursor, GAUGE_KIND_COUNT, GAUGE_KIND_COUNT);
        time_us = field_sparse_after(cursor, time_us, TIME_LIMIT_US);
        reading.time_ns = time_us * NS_PER_US;
        if (reading.gauge == GAUGE_KIND_COUNT) {
            field_sparse(cursor, UINT64_MAX);
            continue; /* from a later release */
        }
        reading.value = values[reading.gauge] =
            field_sparse_after(cursor, values[reading.gauge], INT64_MAX);
        vec_push(&segment->gauges, reading);
    }
}

static void take_census_tasks(Decoder *decoder, Census *census)
{
    Cursor *tasks = &decoder->columns[COLUMN_CENSUS_TASKS];
    size_t left = take_count(decoder, COLUMN_CENSUS_SIGHTINGS, decoder->census_task_count);
    decoder->census_task_count += left;
    vec_reserve(&census->tasks, left);
    for (Task task = {0}; left; left--) {
        task.id = take_task_id(decoder);
        task.name = buffer_pool_text(&census->names, take_name(decoder));
        task.first_seen_ns =
            field_after(&decoder->columns[COLUMN_CENSUS_SIGHTINGS], task.first_seen_ns,
                        -RECORDED_TIME_LIMIT_NS, RECORDED_TIME_LIMIT_NS);
        task.tid = (uint32_t)field_unsigned(tasks, UINT32_MAX);
        task.stack = take_id(tasks, &decoder->stacks);
        task.flags = (uint8_t)(cursor_varint(tasks) & (TASK_RUNNING | TASK_DEGRADED));
        task.runtime = take_runtime(decoder);
        task.wait = take_wait_and_length(decoder, COLUMN_TASK_WAITS, &task.waited_ms);
        add_weight(decoder, census->tick.weight_ns);
        vec_push(&census->tasks, task);
    }
    for (size_t at = 0; at < census->tasks.count; at++) {
        uint64_t position =
            field_sparse(&decoder->columns[COLUMN_TASK_SPAWNERS], census->tasks.count);
        census->tasks.items[at].spawner = position ? census->tasks.items[position - 1].id : 0;
    }
}

static Census *take_census(Decoder *decoder, int64_t earliest_ns)
{
    Census *census = census_new();
    census->tick.time_ns = field_signed(decoder->head, earliest_ns, RECORDED_TIME_LIMIT_NS);
    census->tick.weight_ns = take_time(decoder->head);
    census->partial = field_unsigned(decoder->head, true);
    Cursor *unfit = &decoder->columns[COLUMN_UNFIT_RELEASES];
    if (unfit->left) {
        text_copy_clean(census->unfit, sizeof census->unfit, field_text(unfit, &decoder->text));
        field_sparse(unfit, true);
    }
    take_census_tasks(decoder, census);

    Cursor *awaits = &decoder->columns[COLUMN_AWAITS];
    size_t left = take_count(decoder, COLUMN_AWAITS, decoder->await_count);
    decoder->await_count += left;
    int64_t last_task = (int64_t)census->tasks.count - 1;
    for (Await await = {0}; left && !awaits->failed; left--) {
        await.waiter = (uint32_t)field_after(awaits, await.waiter, 0, last_task);
        await.awaited = (uint32_t)field_after(awaits, await.awaited, 0, last_task);
        if (!awaits->failed)
            vec_push(&census->awaits, await);
    }
    census_finish(census);
    return census;
}

/* Returns whether the earlier census is in an earlier chunk. */
static bool take_censuses(Decoder *decoder, Segment *segment)
{
    uint64_t earlier = field_unsigned(decoder->head, EARLIER_AS_BEFORE);
    if (earlier == EARLIER_INCLUDED)
        segment->earlier_census = take_census(decoder, 0);
    int64_t earliest_ns = 0;
    for (size_t left = take_count(decoder, COLUMN_HEAD, 0); left && !decoder->head->failed;
         left--) {
        Census *census = take_census(decoder, earliest_ns);
        earliest_ns = census->tick.time_ns;
        vec_push(&segment->censuses, census);
    }
    return earlier == EARLIER_AS_BEFORE;
}

static bool any_failed(const Decoder *decoder)
{
    for (Column column = COLUMN_HEAD; column < COLUMN_COUNT; column++)
        if (decoder->columns[column].failed)
            return true;
    return false;
}

Decoded decode_segment(Chunk *chunk, Symbols *symbols)
{
    Decoder decoder = {.symbols = symbols, .head = &decoder.columns[COLUMN_HEAD]};
    for (Column column = COLUMN_HEAD; column < COLUMN_COUNT; column++)
        decoder.columns[column] = chunk_next_part(chunk);
    take_table(&decoder, COLUMN_STRINGS, &decoder.strings, take_string);
    take_table(&decoder, COLUMN_MODULES, &decoder.modules, take_module);
    take_table(&decoder, COLUMN_FUNCTIONS, &decoder.functions, take_function);
    take_table(&decoder, COLUMN_FRAMES, &decoder.frames, take_frame);
    take_table(&decoder, COLUMN_STACK_PARENTS, &decoder.stacks, take_stack);
    take_table(&decoder, COLUMN_WAITS, &decoder.waits, take_wait);

    Decoded decoded = {.segment = segment_new()};
    decoded.segment->symbols = symbols_retain(symbols);
    take_head(&decoder, decoded.segment);
    take_ticks(&decoder, decoded.segment);
    take_threads_and_tasks(&decoder, decoded.segment);
    take_runs(&decoder, decoded.segment);
    take_events(&decoder, decoded.segment);
    decoded.follows_earlier = take_censuses(&decoder, decoded.segment);
    take_gauges(&decoder, decoded.segment);
    inventories_take(&decoder.columns[COLUMN_INVENTORIES], decoded.segment);
    decoded.files_offset = field_sparse(&decoder.columns[COLUMN_FILES_OFFSET], UINT64_MAX);
    decoded.weight_ns = decoder.weight_ns;
    segment_finish(decoded.segment);

    if (any_failed(&decoder)) {
        segment_release(decoded.segment);
        decoded.segment = NULL;
    }
    vec_done(&decoder.strings);
    vec_done(&decoder.modules);
    vec_done(&decoder.waits);
    vec_done(&decoder.functions);
    vec_done(&decoder.frames);
    vec_done(&decoder.stacks);
    vec_done(&decoder.text);
    return decoded;
}

bool decode_run_info(Chunk *chunk, RunInfo *run)
{
    Cursor cursor = chunk_next_part(chunk);
    *run = (RunInfo){.start_wall_ns = field_signed(&cursor, 0, RECORDED_WALL_LIMIT_NS)};
    run->interval_ns = field_signed(&cursor, 1, RECORDED_TIME_LIMIT_NS);
    run->pid = (int32_t)field_unsigned(&cursor, INT32_MAX);
    run->mode = field_kind(&cursor, MODE_COUNT, MODE_WALL);
    run->async = field_kind(&cursor, ASYNC_ALL + 1, ASYNC_OFF);
    uint64_t flags = cursor_varint(&cursor);
    run->hide_gc = flags & RUN_HIDES_GC;
    run->main_thread = flags & RUN_MAIN_THREAD;
    run->subprocesses = flags & RUN_SUBPROCESSES;
    run->opcodes = flags & RUN_OPCODES;
    run->native = flags & RUN_NATIVE;
    run->rolling = flags & RUN_ROLLING;
    return !cursor.failed;
}

bool decode_times(Chunk *chunk, int64_t *start_ns, int64_t *end_ns)
{
    Cursor head = chunk_next_part(chunk);
    *start_ns = take_time(&head);
    *end_ns = field_signed(&head, *start_ns, RECORDED_TIME_LIMIT_NS);
    return !head.failed;
}

bool decode_end(Chunk *chunk, uint64_t *segment_count, uint64_t *lost_count)
{
    Cursor cursor = chunk_next_part(chunk);
    *segment_count = cursor_varint(&cursor);
    *lost_count = cursor_varint(&cursor);
    return !cursor.failed;
}
