#include "record/writer.h"

#include "base/clock.h"
#include "base/map.h"
#include "record/chunk.h"
#include "record/columns.h"
#include "record/file_versions.h"
#include "record/inventories.h"

enum { STRINGS, MODULES, FUNCTIONS, FRAMES, STACKS, WAITS, TABLE_COUNT };
typedef SET(uint32_t) Numbers; /* ids, in the order met. The first is 0 */

struct Writer {
    FileCatalog *files; /* or NULL */
    size_t next_file;
    uint64_t offset, files_offset; /* of the next chunk, and of the latest of files */
    bool with_source;
    ZSTD_CCtx *zstd;
    uint64_t segment_count;
    MAP(int32_t, int64_t) census_times; /* by pid: when its last written census was taken */

    /* Of the chunk being made. It numbers the symbols that it uses from 1, in the order met. */
    const Symbols *symbols;
    Buffer columns[COLUMN_COUNT];
    Numbers tables[TABLE_COUNT];
    VEC(StackId) unnumbered;
    TaskId last_task;
    uint32_t last_waited_ms;
    size_t census_task_count, await_count;
};

static void put(Writer *writer, Column column, uint64_t value)
{
    buffer_add_varint(&writer->columns[column], value);
}

static void put_signed(Writer *writer, Column column, int64_t value)
{
    buffer_add_zigzag(&writer->columns[column], value);
}

static void put_text(Writer *writer, Column column, const char *text)
{
    buffer_pool_text(&writer->columns[column], text);
}

static void put_task_id(Writer *writer, TaskId id)
{
    put_signed(writer, COLUMN_TASK_IDS, (int64_t)(id - writer->last_task));
    writer->last_task = id;
}

/* Sets `*number`, and says whether the id is new to this chunk. */
static bool assign_number(Numbers *numbers, uint32_t id, uint64_t *number)
{
    size_t count = numbers->count;
    *number = map_number(numbers, id);
    return *number == count;
}

static uint64_t string_number(Writer *writer, StringId id)
{
    uint64_t number;
    if (assign_number(&writer->tables[STRINGS], id, &number))
        put_text(writer, COLUMN_STRINGS, symbols_string(writer->symbols, id));
    return number;
}

static uint64_t module_number(Writer *writer, ModuleId id)
{
    uint64_t number;
    if (assign_number(&writer->tables[MODULES], id, &number)) {
        const Module *module = symbols_module(writer->symbols, id);
        put(writer, COLUMN_MODULES, ROW_BEGINS);
        put(writer, COLUMN_MODULES, string_number(writer, module->path));
        put(writer, COLUMN_MODULES, string_number(writer, module->build_id));
        put(writer, COLUMN_MODULES, module->size_bytes);
    }
    return number;
}

static uint64_t function_number(Writer *writer, FunctionId id)
{
    uint64_t number;
    if (assign_number(&writer->tables[FUNCTIONS], id, &number)) {
        const Function *function = symbols_function(writer->symbols, id);
        put(writer, COLUMN_FUNCTIONS, function->kind);
        put(writer, COLUMN_FUNCTIONS, string_number(writer, function->name));
        put(writer, COLUMN_FUNCTIONS, string_number(writer, function->file));
        put_signed(writer, COLUMN_FUNCTIONS, function->first_line);
        put(writer, COLUMN_FUNCTION_MODULES, module_number(writer, function->module));
    }
    return number;
}

static uint64_t frame_number(Writer *writer, FrameId id)
{
    uint64_t number;
    if (assign_number(&writer->tables[FRAMES], id, &number)) {
        const Frame *frame = symbols_frame(writer->symbols, id);
        put(writer, COLUMN_FRAMES, function_number(writer, frame->function));
        put_signed(writer, COLUMN_FRAMES, frame->line);
        put_signed(writer, COLUMN_FRAMES, (int64_t)frame->end_line - frame->line);
        put_signed(writer, COLUMN_FRAMES, frame->column);
        put_signed(writer, COLUMN_FRAMES, frame->end_column);
        put(writer, COLUMN_FRAMES, string_number(writer, frame->opcode));
        put(writer, COLUMN_FRAME_OFFSETS, frame->offset);
        put(writer, COLUMN_FRAME_CALLEES, string_number(writer, frame->callee));
    }
    return number;
}

static uint64_t stack_number(Writer *writer, StackId id)
{
    Numbers *stacks = &writer->tables[STACKS];
    for (; !map_find(stacks, id); id = symbols_stack(writer->symbols, id)->parent)
        vec_push(&writer->unnumbered, id);
    uint64_t number = map_number(stacks, id);
    while (writer->unnumbered.count) {
        id = writer->unnumbered.items[--writer->unnumbered.count];
        uint64_t parent = number;
        number = map_number(stacks, id);
        put(writer, COLUMN_STACK_PARENTS, number - parent);
        put(writer, COLUMN_STACK_FRAMES,
            frame_number(writer, symbols_stack(writer->symbols, id)->frame));
    }
    return number;
}

static uint64_t wait_number(Writer *writer, WaitId id)
{
    uint64_t number = 0;
    if (id && assign_number(&writer->tables[WAITS], id, &number)) {
        const Wait *wait = symbols_wait(writer->symbols, id);
        put(writer, COLUMN_WAITS, ROW_BEGINS);
        put(writer, COLUMN_WAITS, wait->kind);
        put(writer, COLUMN_WAITS, wait->flags);
        put(writer, COLUMN_WAITS, string_number(writer, wait->call));
        put(writer, COLUMN_WAITS, string_number(writer, wait->on));
        put(writer, COLUMN_WAITS, frame_number(writer, wait->held_at));
        put(writer, COLUMN_WAITS, wait->holder);
        put(writer, COLUMN_WAITS, wait->object);
    }
    return number;
}

/* Neighbours have mostly waited about as long, so the difference is small. */
static void put_wait(Writer *writer, Column column, WaitId wait, uint32_t waited_ms)
{
    put(writer, column, wait_number(writer, wait));
    if (wait) {
        put_signed(writer, column, (int64_t)waited_ms - writer->last_waited_ms);
        writer->last_waited_ms = waited_ms;
    }
}

static void put_run_info(Writer *writer, const RunInfo *run)
{
    put_signed(writer, COLUMN_RUN_INFO, run->start_wall_ns);
    put_signed(writer, COLUMN_RUN_INFO, run->interval_ns);
    put(writer, COLUMN_RUN_INFO, (uint32_t)run->pid);
    put(writer, COLUMN_RUN_INFO, run->mode);
    put(writer, COLUMN_RUN_INFO, run->async);
    put(writer, COLUMN_RUN_INFO,
        (run->hide_gc ? RUN_HIDES_GC : 0U) | (run->main_thread ? RUN_MAIN_THREAD : 0U) |
            (run->subprocesses ? RUN_SUBPROCESSES : 0U) | (run->opcodes ? RUN_OPCODES : 0U) |
            (run->native ? RUN_NATIVE : 0U) | (run->rolling ? RUN_ROLLING : 0U));
}

static void put_process(Writer *writer, const ProcessInfo *process)
{
    put(writer, COLUMN_HEAD, (uint32_t)process->pid);
    put(writer, COLUMN_HEAD, (uint32_t)process->parent_pid);
    put(writer, COLUMN_HEAD, process->hexversion);
    put(writer, COLUMN_HEAD, process->free_threaded);
    put_signed(writer, COLUMN_HEAD, process->started_wall_ns);
    put_text(writer, COLUMN_HEAD, process->version);
    put_text(writer, COLUMN_HEAD, process->command);
    put_text(writer, COLUMN_HEAD, process->directory);
}

static void put_head(Writer *writer, const Segment *segment)
{
    put_signed(writer, COLUMN_HEAD, segment->start_ns);
    put_signed(writer, COLUMN_HEAD, segment->end_ns);
    put_signed(writer, COLUMN_HEAD, segment->own_cpu_ns);
    put(writer, COLUMN_HEAD, segment->is_last);
    ProcessExit exit = segment->exit;
    put(writer, COLUMN_EXIT, exit.has_status ? exit.status + 2U : exit.exited);
    put(writer, COLUMN_FILES_OFFSET, writer->files_offset);
    put_process(writer, &segment->process);
    put(writer, COLUMN_HEAD, segment->capture.method);
    put(writer, COLUMN_HEAD, segment->capture.known_states);
    put_signed(writer, COLUMN_HEAD, segment->capture.interval_ns);
    put_text(writer, COLUMN_HEAD, segment->capture.reason);
    for (size_t at = 0; at < COUNTER_COUNT; at++) {
        if (segment->counters.of[at]) {
            put_text(writer, COLUMN_HEAD, COUNTER_INFO[at].key);
            put(writer, COLUMN_HEAD, segment->counters.of[at]);
        }
    }
    put_text(writer, COLUMN_HEAD, "");
}

static void put_ticks(Writer *writer, const Segment *segment)
{
    put(writer, COLUMN_HEAD, segment->ticks.count);
    int64_t before_us = segment->start_ns / NS_PER_US;
    int64_t usual_us = 0;
    for (size_t at = 0; at < segment->ticks.count; at++) {
        int64_t gap_us = segment->ticks.items[at].time_ns / NS_PER_US - before_us;
        int64_t weight_us = segment->ticks.items[at].weight_ns / NS_PER_US;
        vec_push(&writer->columns[COLUMN_GAP_LOW_BYTES], (char)gap_us);
        put_signed(writer, COLUMN_GAP_HIGH_BITS, gap_us >> 8);
        /* A weight is the gap but for a missed tick, or a constant in one of Tachyon's runs. */
        put(writer, COLUMN_WEIGHTS,
            weight_us == gap_us     ? 0
            : weight_us == usual_us ? 1
                                    : (uint64_t)weight_us + 2);
        usual_us = weight_us == gap_us ? usual_us : weight_us;
        before_us += gap_us;
    }
}

static void put_threads_and_tasks(Writer *writer, const Segment *segment)
{
    put(writer, COLUMN_HEAD, segment->threads.count);
    ThreadId before = 0;
    for (size_t at = 0; at < segment->threads.count; at++) {
        const Thread *thread = &segment->threads.items[at];
        put_signed(writer, COLUMN_THREADS, (int64_t)(thread->tid - before));
        put(writer, COLUMN_THREADS, thread->interpreter);
        put(writer, COLUMN_THREADS, thread->is_main);
        put_text(writer, COLUMN_NAMES, segment_text(segment, thread->name));
        before = thread->tid;
    }
    put(writer, COLUMN_HEAD, segment->tasks.count);
    for (size_t at = 0; at < segment->tasks.count; at++) {
        put_task_id(writer, segment->tasks.items[at].id);
        put_text(writer, COLUMN_NAMES, segment_text(segment, segment->tasks.items[at].name));
        put(writer, COLUMN_TASK_RUNTIMES, segment->tasks.items[at].runtime);
        put(writer, COLUMN_TASK_CALLERS, segment->tasks.items[at].caller);
        if (segment->tasks.items[at].caller) {
            put(writer, COLUMN_TASK_CALLERS, segment->tasks.items[at].caller_span.gap);
            put(writer, COLUMN_TASK_CALLERS, segment->tasks.items[at].caller_span.frames);
        }
    }
}

/* Returns the number of samples. */
static uint64_t put_runs(Writer *writer, const Segment *segment)
{
    put(writer, COLUMN_HEAD, segment->runs.count);
    uint32_t *end_ticks = alloc_zeroed(segment->threads.count, sizeof *end_ticks);
    uint32_t before = 0;
    uint64_t sample_count = 0;
    for (size_t at = 0; at < segment->runs.count; at++) {
        const Run *run = &segment->runs.items[at];
        put_signed(writer, COLUMN_RUN_THREADS, (int64_t)run->thread - before);
        put(writer, COLUMN_RUN_GAPS, run->first_tick - end_ticks[run->thread]);
        put(writer, COLUMN_RUN_LENGTHS, run->tick_count);
        put(writer, COLUMN_RUN_STACKS, stack_number(writer, run->stack));
        put(writer, COLUMN_RUN_STATES, run->states);
        put(writer, COLUMN_RUN_TASKS, run->task == NO_INDEX ? 0 : run->task + 1);
        if (run->task != NO_INDEX)
            put(writer, COLUMN_RUN_TASKS, run->task_depth);
        put_wait(writer, COLUMN_RUN_WAITS, run->wait, run->waited_ms);
        before = run->thread;
        end_ticks[run->thread] = run->first_tick + run->tick_count;
        sample_count += run->tick_count;
    }
    free(end_ticks);
    return sample_count;
}

static void put_events(Writer *writer, const Segment *segment)
{
    put(writer, COLUMN_HEAD, segment->events.count);
    for (size_t at = 0; at < segment->events.count; at++) {
        const Event *event = &segment->events.items[at];
        put(writer, COLUMN_EVENTS, event->kind);
        put_signed(writer, COLUMN_EVENTS, event->start_ns);
        put_signed(writer, COLUMN_EVENTS, event->length_ns);
        put(writer, COLUMN_EVENTS, event->tid);
        put(writer, COLUMN_EVENTS, stack_number(writer, event->stack));
        put(writer, COLUMN_EVENTS, event->task_depth);
        put(writer, COLUMN_EVENTS, event->unfinished);
        put_task_id(writer, event->task);
        put_text(writer, COLUMN_NAMES, segment_text(segment, event->task_name));
    }
}

/* Each time follows from the one before, and each value from the gauge's last. */
static void put_gauges(Writer *writer, const Segment *segment)
{
    int64_t values[GAUGE_KIND_COUNT] = {0};
    int64_t before_us = segment->start_ns / NS_PER_US;
    for (size_t at = 0; at < segment->gauges.count; at++) {
        const GaugeReading *reading = &segment->gauges.items[at];
        put(writer, COLUMN_GAUGES, ROW_BEGINS + reading->is_repeat);
        put(writer, COLUMN_GAUGES, reading->gauge);
        put_signed(writer, COLUMN_GAUGES, reading->time_ns / NS_PER_US - before_us);
        put_signed(writer, COLUMN_GAUGES, reading->value - values[reading->gauge]);
        before_us = reading->time_ns / NS_PER_US;
        values[reading->gauge] = reading->value;
    }
}

static void put_census(Writer *writer, const Census *census)
{
    put_signed(writer, COLUMN_HEAD, census->tick.time_ns);
    put_signed(writer, COLUMN_HEAD, census->tick.weight_ns);
    put(writer, COLUMN_HEAD, census->partial);
    put_text(writer, COLUMN_UNFIT_RELEASES, census->unfit);
    put(writer, COLUMN_UNFIT_RELEASES,
        *census->unfit != 0); /* a last terminator would be left out */
    put(writer, COLUMN_HEAD, census->tasks.count);
    int64_t seen_ns = 0;
    for (size_t at = 0; at < census->tasks.count; at++) {
        const Task *task = &census->tasks.items[at];
        put_task_id(writer, task->id);
        put_text(writer, COLUMN_NAMES, census_name(census, task));
        put_signed(writer, COLUMN_CENSUS_SIGHTINGS, task->first_seen_ns - seen_ns);
        put(writer, COLUMN_CENSUS_TASKS, task->tid);
        put(writer, COLUMN_CENSUS_TASKS, stack_number(writer, task->stack));
        put(writer, COLUMN_CENSUS_TASKS, task->flags & (TASK_RUNNING | TASK_DEGRADED));
        put(writer, COLUMN_TASK_RUNTIMES, task->runtime);
        uint32_t spawner = task->spawner ? census_find(census, task->spawner) : NO_INDEX;
        put(writer, COLUMN_TASK_SPAWNERS, spawner == NO_INDEX ? 0 : spawner + 1);
        put_wait(writer, COLUMN_TASK_WAITS, task->wait, task->waited_ms);
        seen_ns = task->first_seen_ns;
    }
    put(writer, COLUMN_HEAD, census->awaits.count);
    Await before = {0};
    for (size_t at = 0; at < census->awaits.count; at++) {
        Await await = census->awaits.items[at];
        put_signed(writer, COLUMN_AWAITS, (int64_t)await.waiter - before.waiter);
        put_signed(writer, COLUMN_AWAITS, (int64_t)await.awaited - before.awaited);
        before = await;
    }
    writer->census_task_count += census->tasks.count;
    writer->await_count += census->awaits.count;
}

static void put_censuses(Writer *writer, const Segment *segment)
{
    const Census *earlier = segment->earlier_census;
    const int64_t *written_ns = map_find(&writer->census_times, segment->process.pid);
    if (!earlier) {
        put(writer, COLUMN_HEAD, EARLIER_NONE);
    } else if (written_ns && *written_ns == earlier->tick.time_ns) {
        put(writer, COLUMN_HEAD, EARLIER_AS_BEFORE);
    } else {
        put(writer, COLUMN_HEAD, EARLIER_INCLUDED);
        put_census(writer, earlier);
    }
    put(writer, COLUMN_HEAD, segment->censuses.count);
    for (size_t at = 0; at < segment->censuses.count; at++)
        put_census(writer, segment->censuses.items[at]);
}

static void begin_chunk(Writer *writer)
{
    for (Column column = COLUMN_HEAD; column < COLUMN_COUNT; column++)
        writer->columns[column].count = 0;
    for (int table = 0; table < TABLE_COUNT; table++) {
        map_clear(&writer->tables[table]);
        map_add(&writer->tables[table], 0);
    }
    writer->last_task = writer->last_waited_ms = 0;
    writer->census_task_count = writer->await_count = 0;
}

static bool counts_fit(const Writer *writer, const Segment *segment)
{
    const size_t counts[] = {
        segment->gauges.count,   segment->ticks.count,      segment->threads.count,
        segment->tasks.count,    segment->runs.count,       segment->events.count,
        segment->censuses.count, writer->census_task_count, writer->await_count,
    };
    for (size_t at = 0; at < COUNT_OF(counts); at++)
        if (counts[at] > CHUNK_ITEM_LIMIT)
            return false;
    for (int table = 0; table < TABLE_COUNT; table++)
        if (writer->tables[table].count - 1 > CHUNK_ITEM_LIMIT)
            return false;
    return true;
}

/* Returns how many columns are left to write. */
static size_t trim_sparse_columns(Writer *writer)
{
    size_t count = COLUMN_FIRST_SPARSE;
    for (size_t at = count; at < COLUMN_COUNT; at++) {
        Buffer *column = &writer->columns[at];
        while (column->count && *vec_last(column) == 0)
            column->count--;
        count = column->count ? at + 1 : count;
    }
    return count;
}

static bool add_chunk(Writer *writer, ChunkKind kind, size_t column_count, Buffer *out)
{
    size_t before = out->count;
    bool fits = chunk_add(out, kind, writer->columns, column_count, writer->zstd);
    writer->offset += out->count - before;
    return fits;
}

Writer *writer_start(const RunInfo *run, bool compress, Buffer *out)
{
    Writer *writer = alloc_zeroed(1, sizeof *writer);
    writer->zstd = compress ? ZSTD_createCCtx() : NULL;
    writer->files = run->files;
    writer->with_source = run->with_source;
    put_run_info(writer, run);
    chunk_add_file_header(out);
    writer->offset = TTOP_HEADER_BYTES;
    add_chunk(writer, CHUNK_START, COLUMN_RUN_INFO + 1, out);
    return writer;
}

static void add_new_files(Writer *writer, Buffer *out)
{
    while (writer->files && file_catalog_get(writer->files, writer->next_file)) {
        begin_chunk(writer);
        file_versions_encode(writer->files, &writer->next_file, writer->with_source,
                             &writer->columns[COLUMN_HEAD]);
        put(writer, COLUMN_HEAD + 1, writer->files_offset);
        writer->files_offset = writer->offset;
        add_chunk(writer, CHUNK_FILES, COLUMN_HEAD + 2, out);
    }
}

bool writer_add(Writer *writer, const Segment *segment, Buffer *out)
{
    begin_chunk(writer);
    writer->symbols = segment->symbols;
    put_head(writer, segment);
    put_ticks(writer, segment);
    put_threads_and_tasks(writer, segment);
    uint64_t sample_count = put_runs(writer, segment);
    put_events(writer, segment);
    put_censuses(writer, segment);
    put_gauges(writer, segment);
    inventories_put(segment, &writer->columns[COLUMN_INVENTORIES]);
    if (sample_count > CHUNK_SAMPLE_LIMIT || !counts_fit(writer, segment) ||
        !add_chunk(writer, CHUNK_SEGMENT, trim_sparse_columns(writer), out))
        return false;

    writer->segment_count++;
    const Census *latest = segment->is_last ? NULL : segment_latest_census(segment);
    int32_t pid = segment->process.pid;
    if (latest)
        *map_slot(&writer->census_times, pid) = latest->tick.time_ns;
    else
        map_remove(&writer->census_times, pid);
    add_new_files(writer, out);
    return true;
}

void writer_finish(Writer *writer, uint64_t lost_count, Buffer *out)
{
    add_new_files(writer, out);
    begin_chunk(writer);
    put(writer, COLUMN_HEAD, writer->segment_count);
    put(writer, COLUMN_HEAD, lost_count);
    add_chunk(writer, CHUNK_END, COLUMN_HEAD + 1, out);

    for (Column column = 0; column < COLUMN_COUNT; column++)
        vec_done(&writer->columns[column]);
    map_done(&writer->census_times);
    for (int table = 0; table < TABLE_COUNT; table++)
        map_done(&writer->tables[table]);
    vec_done(&writer->unnumbered);
    ZSTD_freeCCtx(writer->zstd);
    free(writer);
}
