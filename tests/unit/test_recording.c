#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/worker.h"
#include "model/lens.h"
#include "record/chunk.h"
#include "record/columns.h"
#include "record/file.h"
#include "record/recording.h"
#include "record/writer.h"
#include "tests/unit/random_run.h"

enum { SYMBOLS_BYTES = 4 << 20 };

static const RunInfo RUN = {.start_wall_ns = 1234567, .interval_ns = NS_PER_MS, .pid = 7};

static Source *open_bytes(const char *bytes, size_t size_bytes)
{
    int fd = memfd_create("recording", MFD_CLOEXEC);
    assert_true(file_write(fd, 0, bytes, size_bytes));
    return recording_open_fd(fd, "test", NULL, NULL);
}

/* `ends[n]` is where segment n's chunk ends. */
static Buffer record(const RandomRun *run, bool compress, size_t *ends)
{
    Buffer bytes = {0};
    Writer *writer = writer_start(&run->info, compress, &bytes);
    for (size_t at = 0; at < run->segments.count; at++) {
        assert_true(writer_add(writer, run->segments.items[at], &bytes));
        if (ends)
            ends[at] = bytes.count;
    }
    writer_finish(writer, 0, &bytes);
    return bytes;
}

static void assert_same(const RandomRun *run, size_t index, Source *source, bool with_earlier)
{
    Segment *read = source->next(source);
    assert_non_null(read);
    Buffer expected = describe_segment(run->segments.items[index], run->symbols, with_earlier);
    Buffer found = describe_segment(read, read->symbols, with_earlier);
    assert_string_equal(buffer_text(&found), buffer_text(&expected));
    vec_done(&expected);
    vec_done(&found);
    segment_release(read);
}

static void every_member_comes_back(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 60; seed++) {
        RandomRun run = random_run(seed << 32, 12, 2 + seed);
        Buffer bytes = record(&run, seed % 2, NULL);
        Source *source = open_bytes(bytes.items, bytes.count);
        assert_non_null(source);
#define SAME(member) assert_int_equal(source->run.member, run.info.member)
        SAME(start_wall_ns), SAME(interval_ns), SAME(pid), SAME(mode), SAME(async), SAME(hide_gc);
        SAME(main_thread), SAME(subprocesses), SAME(opcodes), SAME(native);
#undef SAME
        for (int pass = 0; pass < 2; pass++, source->rewind(source)) {
            for (size_t at = 0; at < run.segments.count; at++)
                assert_same(&run, at, source, true);
            assert_null(source->next(source));
            assert_string_equal(source->damage.text, "");
        }
        source->free(source);
        vec_done(&bytes);
        random_run_done(&run);
    }
}

static void a_cut_anywhere_keeps_the_chunks_before_it(void **state)
{
    (void)state;
    size_t ends[3] = {0};
    RandomRun run = random_run(1, COUNT_OF(ends), 3);
    Buffer bytes = record(&run, true, ends);
    for (size_t size_bytes = 0; size_bytes < bytes.count; size_bytes++) {
        Source *source = open_bytes(bytes.items, size_bytes);
        if (!source) {
            assert_in_range(size_bytes, 0, 64);
            continue;
        }
        for (size_t at = 0; at < COUNT_OF(ends) && ends[at] <= size_bytes; at++)
            assert_same(&run, at, source, true);
        assert_null(source->next(source));
        assert_non_null(strstr(source->damage.text, "is cut short"));
        source->free(source);
    }
    vec_done(&bytes);
    random_run_done(&run);
}

static void a_wrong_bit_anywhere_costs_its_own_chunk_alone(void **state)
{
    (void)state;
    size_t ends[3] = {0};
    RandomRun run = random_run(2, COUNT_OF(ends), 3);
    Buffer bytes = record(&run, true, ends);
    const char *second_chunk =
        memmem(bytes.items + TTOP_HEADER_BYTES + 1, ends[0], CHUNK_MARKER, strlen(CHUNK_MARKER));
    for (size_t hit = TTOP_HEADER_BYTES; hit < bytes.count; hit++) {
        bytes.items[hit] ^= (char)(1 << hit % 8);
        Source *source = open_bytes(bytes.items, bytes.count);
        bytes.items[hit] ^= (char)(1 << hit % 8);
        assert_non_null(source);
        for (size_t at = 0; at < COUNT_OF(ends); at++)
            if (hit >= ends[at] || hit < (at ? ends[at - 1] : (size_t)(second_chunk - bytes.items)))
                assert_same(&run, at, source, false);
        assert_null(source->next(source));
        assert_non_null(strstr(source->damage.text, "damaged"));
        source->free(source);
    }
    vec_done(&bytes);
    random_run_done(&run);
}

/* Parked threads, all at one stack. */
static Segment *plain_segment(uint32_t thread_count, uint32_t tick_count, StackId stack)
{
    Segment *segment = segment_new();
    for (uint32_t tick = 1; tick <= tick_count; tick++)
        segment_add_tick(segment, segment->end_ns = tick * NS_PER_US, NS_PER_US);
    for (uint32_t thread = 0; thread < thread_count; thread++) {
        vec_push(&segment->threads, (Thread){.tid = thread + 1});
        vec_push(&segment->runs, (Run){thread, 0, tick_count, stack, NO_INDEX, 0, 0, 0, 0});
    }
    return segment;
}

typedef enum { REFUSED_BY_WRITER, REFUSED_BY_READER, KEPT } Fate;

/* Takes the segment. */
static Fate fate_of(Segment *segment, Symbols *symbols)
{
    Buffer bytes = {0};
    segment->symbols = symbols_retain(symbols);
    Writer *writer = writer_start(&RUN, true, &bytes);
    bool written = writer_add(writer, segment, &bytes);
    writer_finish(writer, 0, &bytes);
    segment_release(segment);
    Source *source = open_bytes(bytes.items, bytes.count);
    Segment *read = source->next(source);
    Fate fate = !written ? REFUSED_BY_WRITER : read ? KEPT : REFUSED_BY_READER;
    assert_int_equal(fate == REFUSED_BY_READER, source->damage.text[0] != '\0');
    segment_release(read);
    source->free(source);
    vec_done(&bytes);
    return fate;
}

static void limits_hold_at_their_value_and_refuse_past_it(void **state)
{
    (void)state;
    Symbols *symbols = symbols_new(SYMBOLS_BYTES);
    assert_int_equal(fate_of(plain_segment(1, CHUNK_ITEM_LIMIT, 0), symbols), KEPT);
    assert_int_equal(fate_of(plain_segment(1, CHUNK_ITEM_LIMIT + 1, 0), symbols),
                     REFUSED_BY_WRITER);
    uint32_t tick_count = CHUNK_SAMPLE_LIMIT / 16384;
    assert_int_equal(fate_of(plain_segment(16384, tick_count, 0), symbols), KEPT);
    assert_int_equal(fate_of(plain_segment(16384, tick_count + 1, 0), symbols), REFUSED_BY_WRITER);

    FrameId frame = symbols_intern_marker(symbols, FRAME_NATIVE, NULL);
    StackId stack = 0;
    for (int depth = 0; depth < RECORDED_DEPTH_LIMIT; depth++)
        stack = symbols_intern_stack(symbols, stack, frame);
    assert_int_equal(fate_of(plain_segment(1, 1, stack), symbols), KEPT);
    stack = symbols_intern_stack(symbols, stack, frame);
    assert_int_equal(fate_of(plain_segment(1, 1, stack), symbols), REFUSED_BY_READER);

    for (int past = 0; past <= 1; past++) {
        Segment *segment = plain_segment(1, 1, 0);
        segment->end_ns = RECORDED_TIME_LIMIT_NS + past;
        assert_int_equal(fate_of(segment, symbols), past ? REFUSED_BY_READER : KEPT);
    }
    symbols_free(symbols);
}

static void a_chunk_may_be_as_large_as_its_limit_and_no_larger(void **state)
{
    (void)state;
    size_t size_bytes = CHUNK_LIMIT_BYTES - 4; /* its size takes four bytes */
    Buffer part = {alloc_zeroed(size_bytes + 1, 1), size_bytes + 1, size_bytes + 1};
    Buffer bytes = {0};
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    assert_false(chunk_add(&bytes, CHUNK_SEGMENT, &part, 1, zstd));
    part.count = size_bytes;
    assert_true(chunk_add(&bytes, CHUNK_SEGMENT, &part, 1, zstd));
    ZSTD_freeCCtx(zstd);
    vec_done(&part);

    ChunkReader reader = {.fd = memfd_create("chunk", MFD_CLOEXEC), .size_bytes = bytes.count};
    assert_true(file_write(reader.fd, 0, bytes.items, bytes.count));
    Chunk chunk;
    assert_true(chunk_read(&reader, &chunk));
    assert_int_equal(chunk_next_part(&chunk).left, size_bytes);
    chunk_reader_done(&reader);
    close(reader.fd);
    vec_done(&bytes);
}

/* With a sound checksum, as a faulty or hostile writer would give it. */
static void a_segment_that_breaks_a_promise_is_refused(void **state)
{
    (void)state;
    Symbols *symbols = symbols_new(SYMBOLS_BYTES);
    Segment *segment;
#define REFUSED(change)                                                                            \
    (segment = plain_segment(2, 5, 0), (change),                                                   \
     assert_int_equal(fate_of(segment, symbols), REFUSED_BY_READER))
    REFUSED(segment->runs.items[0].tick_count = 6);
    REFUSED(segment->runs.items[0].tick_count = 0);
    REFUSED(segment->runs.items[0].first_tick = 1);
    REFUSED(segment->runs.items[1].thread = 0); /* two runs at once */
    REFUSED(segment->runs.items[0].task = 0);
    REFUSED(segment->ticks.items[3].time_ns = 0);
    REFUSED(segment->ticks.items[3].weight_ns = RECORDED_TIME_LIMIT_NS);
    REFUSED(segment->end_ns--);
    REFUSED(segment->start_ns = -NS_PER_US);
    REFUSED(segment->runs.items[0].stack =
                symbols_intern_stack(symbols, 0, symbols_intern_marker(symbols, FRAME_TASK, "t")));
#undef REFUSED
    symbols_free(symbols);
}

static void kinds_and_columns_of_a_later_release_are_passed_over(void **state)
{
    (void)state;
    Symbols *symbols = symbols_new(SYMBOLS_BYTES);
    Function function = {.name = symbols_intern_string(symbols, "shader"), .kind = 99};
    function.file = function.name;
    FrameId frame = symbols_intern_line(symbols, symbols_intern_function(symbols, function), 1);
    Segment *segment = plain_segment(1, 5, symbols_intern_stack(symbols, 0, frame));
    segment->symbols = symbols;
    segment->capture.method = 99;
    segment->runs.items[0].states = STATE_GC | 1 << 15;
    segment->runs.items[0].wait = symbols_intern_wait(symbols, (Wait){.kind = 99});
    vec_push(&segment->tasks, (RunningTask){.id = 1, .runtime = 99});
    vec_push(&segment->events, (Event){.kind = 99});
    Buffer bytes = {0};
    Writer *writer = writer_start(&RUN, false, &bytes);
    size_t start = bytes.count;
    assert_true(writer_add(writer, segment, &bytes));
    segment_release(segment);

    Chunk chunk = {.body = cursor_over(bytes.items + start + CHUNK_HEADER_BYTES,
                                       bytes.count - start - CHUNK_HEADER_BYTES)};
    Buffer parts[COLUMN_COUNT + 1] = {0};
    for (size_t at = 0; at < COLUMN_COUNT; at++) {
        Cursor part = chunk_next_part(&chunk);
        buffer_add(&parts[at], part.at, part.left);
    }
    buffer_add(&parts[COLUMN_GAUGES],
               (char[]){ROW_BEGINS, 99, 2, 2, ROW_BEGINS, GAUGE_SWAPPED, 0, 14}, 8);
    buffer_add_text(&parts[COLUMN_COUNT], "a later column");
    bytes.count = start;
    chunk_add(&bytes, 99, parts, 2, NULL);
    chunk_add(&bytes, CHUNK_SEGMENT, parts, COUNT_OF(parts), NULL);
    writer_finish(writer, 0, &bytes);
    for (size_t at = 0; at < COUNT_OF(parts); at++)
        vec_done(&parts[at]);

    Source *source = open_bytes(bytes.items, bytes.count);
    segment = source->next(source);
    assert_non_null(segment);
    const Run *run = segment->runs.items;
    const Function *read =
        symbols_function_of(segment->symbols, symbols_stack(segment->symbols, run->stack)->frame);
    assert_string_equal(symbols_string(segment->symbols, read->name), "shader");
    assert_int_equal(symbols_wait(segment->symbols, run->wait)->kind, WAIT_OTHER);
    assert_int_equal(run->states, STATE_GC);
    assert_int_equal(segment->capture.method, CAPTURE_AUTO);
    assert_int_equal(segment->tasks.items[0].runtime, TASKS_OTHER);
    assert_int_equal(segment->events.count, 0);
    assert_int_equal(segment->gauges.count, 1);
    assert_int_equal(segment_gauge(segment, GAUGE_SWAPPED)->value, 7);
    segment_release(segment);
    assert_null(source->next(source));
    assert_string_equal(source->damage.text, "");
    source->free(source);
    vec_done(&bytes);
}

static void a_recording_of_endless_new_code_is_read_in_flat_memory(void **state)
{
    (void)state;
    enum { SECONDS = 40, NAME_BYTES = 1 << 20 };
    Buffer bytes = {0};
    Writer *writer = writer_start(&RUN, true, &bytes);
    for (int second = 0; second < SECONDS; second++) {
        Symbols *symbols = symbols_new(SYMBOLS_BYTES);
        char *name = alloc_format("%-*d", NAME_BYTES, second);
        Segment *segment = plain_segment(
            1, 1,
            symbols_intern_stack(symbols, 0, symbols_intern_marker(symbols, FRAME_NATIVE, name)));
        segment->symbols = symbols;
        segment_shift(segment, second * NS_PER_S);
        assert_true(writer_add(writer, segment, &bytes));
        segment_release(segment);
        free(name);
    }
    writer_finish(writer, 0, &bytes);

    Source *source = open_bytes(bytes.items, bytes.count);
    Lens *lens = lens_new(source->symbols, &(LensOptions){.own_symbols = true});
    const Symbols *own = lens_symbols(lens);
    int second = 0;
    for (Segment *segment; (segment = source->next(source)); segment_release(segment)) {
        assert_in_range(symbols_size_bytes(segment->symbols), 0, 18 << 20);
        Samples samples;
        assert_true(lens_enter(lens, segment) && lens_next(lens, &samples));
        StringId name = symbols_function_of(own, symbols_stack(own, samples.stack)->frame)->name;
        assert_int_equal(strtol(symbols_string(own, name), NULL, 10), second++);
    }
    assert_int_equal(second, SECONDS);
    lens_free(lens);
    source->free(source);
    vec_done(&bytes);
}

typedef struct {
    int fd;
    Source *source;
} PipeReader;

static void *read_pipe(void *argument)
{
    PipeReader *reader = argument;
    reader->source = recording_open_fd(reader->fd, "pipe", NULL, NULL);
    return NULL;
}

static void a_stalled_reader_delays_nobody_and_its_loss_is_counted(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    Symbols *symbols = symbols_new(SYMBOLS_BYTES);
    Recorder *recorder = recorder_start(ends[1], "pipe", &RUN, false, NULL);
    close(ends[1]);
    /* Its one chunk is larger than the pipe, so the writer cannot get past the first. */
    assert_true(fcntl(ends[0], F_SETPIPE_SZ, 1) > 0);
    Segment *segment = plain_segment(1, 30000, 0);
    segment->symbols = symbols_retain(symbols);
    for (size_t at = 0; at < segment->ticks.count; at++)
        segment->ticks.items[at].time_ns = segment->end_ns = 0;
    size_t kept_count = howmany(RECORDER_QUEUE_BYTES, segment_size_bytes(segment));
    for (size_t at = 0; at < kept_count + 5; at++)
        recorder_add(recorder, segment);
    segment_release(segment);

    PipeReader reader = {.fd = ends[0]};
    Worker worker = {0};
    assert_true(worker_start(&worker, "reader", read_pipe, &reader, NULL));
    Error error;
    assert_false(recorder_finish(recorder, &error));
    assert_non_null(strstr(error.text, "pipe lacks 5 chunks"));
    worker_stop(&worker);

    for (; (segment = reader.source->next(reader.source)); segment_release(segment))
        kept_count--;
    assert_int_equal(kept_count, 0);
    assert_non_null(strstr(reader.source->damage.text, "pipe lacks 5 chunks"));
    reader.source->free(reader.source);
    symbols_free(symbols);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_member_comes_back),
        cmocka_unit_test(a_cut_anywhere_keeps_the_chunks_before_it),
        cmocka_unit_test(a_wrong_bit_anywhere_costs_its_own_chunk_alone),
        cmocka_unit_test(limits_hold_at_their_value_and_refuse_past_it),
        cmocka_unit_test(a_chunk_may_be_as_large_as_its_limit_and_no_larger),
        cmocka_unit_test(a_segment_that_breaks_a_promise_is_refused),
        cmocka_unit_test(kinds_and_columns_of_a_later_release_are_passed_over),
        cmocka_unit_test(a_recording_of_endless_new_code_is_read_in_flat_memory),
        cmocka_unit_test(a_stalled_reader_delays_nobody_and_its_loss_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
