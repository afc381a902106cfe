#include <zstd.h>

#include "base/clock.h"
#include "base/map.h"
#include "record/columns.h"
#include "record/field.h"
#include "record/file.h"
#include "record/tachyon.h"

enum {
    WINDOW_BYTES = 32 << 10,
    RECORD_BYTES = 4096, /* more than any record takes, but for its repeats */
};

/* Half, which leaves room for the interval that the first sample stands for. */
#define TIME_LIMIT_US ((uint64_t)(RECORDED_TIME_LIMIT_NS / NS_PER_US / 2))

typedef enum { RECORD_REPEAT, RECORD_FULL, RECORD_SUFFIX, RECORD_POP_PUSH } RecordKind;

enum {
    STATUS_HOLDS_GIL = 1,
    STATUS_ON_CPU = 2,
    STATUS_WANTS_GIL = 8,
    STATUS_EXCEPTION = 16,
    STATUS_MAIN_THREAD = 32,
};

typedef struct MAP_KEY {
    ThreadId tid;
    uint32_t interpreter;
} TachyonThreadKey;

/* A thread's stack up to and with one of its frames. */
typedef struct {
    StackId stack;
    States states; /* that those frames imply */
} Level;

/* What a thread's next record builds on. */
typedef struct {
    VEC(Level) levels;
    uint64_t time_us;
    int status; /* -1 when the next sample must be written in full */
} Previous;

typedef struct {
    const TachyonFile *file;
    TachyonSamples *samples;
    Error *error;
    bool store_failed;

    uint64_t offset; /* of what is still in the file */
    ZSTD_DCtx *zstd;
    ZSTD_inBuffer compressed;
    char input[WINDOW_BYTES], window[WINDOW_BYTES];
    Cursor cursor; /* over `window` */
    bool drained;

    SET(TachyonThreadKey) threads; /* numbered as `previous` */
    VEC(Previous) previous;        /* beside samples->threads */
} Parser;

static size_t read_more(Parser *parser, char *to, size_t room_bytes)
{
    size_t size_bytes = MIN(room_bytes, parser->file->samples_end - parser->offset);
    if (!file_read(parser->file->input.fd, parser->offset, to, size_bytes))
        return 0;
    parser->offset += size_bytes;
    return size_bytes;
}

/* Short only at the end, or where the data is damaged. */
static size_t decompress_more(Parser *parser, ZSTD_outBuffer output)
{
    ZSTD_inBuffer *input = &parser->compressed;
    while (parser->zstd && output.pos < output.size) {
        if (input->pos == input->size)
            *input =
                (ZSTD_inBuffer){parser->input, read_more(parser, parser->input, WINDOW_BYTES), 0};
        size_t before = output.pos;
        if (ZSTD_isError(ZSTD_decompressStream(parser->zstd, &output, input)) ||
            (input->size == 0 && output.pos == before))
            break;
    }
    return output.pos;
}

static void slide_window(Parser *parser)
{
    size_t kept = parser->cursor.left;
    memmove(parser->window, parser->cursor.at, kept);
    ZSTD_outBuffer room = {parser->window + kept, WINDOW_BYTES - kept, 0};
    size_t added = parser->file->compressed ? decompress_more(parser, room)
                                            : read_more(parser, room.dst, room.size);
    parser->drained = added < room.size;
    parser->cursor = cursor_over(parser->window, kept + added);
}

static void refill(Parser *parser)
{
    if (parser->cursor.left < RECORD_BYTES && !parser->drained && !parser->cursor.failed)
        slide_window(parser);
}

/* An index into both `previous` and the threads, or NO_INDEX. */
static uint32_t take_thread(Parser *parser)
{
    Thread thread = {.tid = tachyon_u64(parser->file, &parser->cursor)};
    thread.interpreter = tachyon_u32(parser->file, &parser->cursor);
    TachyonThreadKey key = {thread.tid, thread.interpreter};
    if (parser->previous.count >= TACHYON_THREAD_LIMIT && !map_find(&parser->threads, key))
        return NO_INDEX;
    uint32_t number = map_number(&parser->threads, key);
    if (number == parser->previous.count) {
        vec_push(&parser->samples->threads, (TachyonThread){.thread = thread});
        vec_push(&parser->previous, (Previous){.status = -1});
    }
    return number;
}

static Level top_of(const Previous *previous)
{
    return previous->levels.count ? *vec_last(&previous->levels) : (Level){0};
}

static void push_frame(const TachyonFile *file, Previous *previous, FrameId frame)
{
    Level level = top_of(previous);
    if (frame) {
        FrameKind kind = symbols_function_of(file->symbols, frame)->kind;
        level.stack = symbols_intern_stack(file->symbols, level.stack, frame);
        level.states |= kind == FRAME_GC ? STATE_GC : kind == FRAME_UNREADABLE ? STATE_DEGRADED : 0;
    }
    vec_push(&previous->levels, level);
}

static void take_stack(Parser *parser, RecordKind kind, Previous *previous)
{
    Cursor *cursor = &parser->cursor;
    size_t depth = previous->levels.count;
    size_t kept = kind == RECORD_FULL     ? 0
                  : kind == RECORD_SUFFIX ? field_unsigned(cursor, depth)
                                          : depth - field_unsigned(cursor, depth);
    size_t count = field_unsigned(cursor, TACHYON_DEPTH_LIMIT - kept);
    FrameId leaf_first[TACHYON_DEPTH_LIMIT];
    for (size_t at = 0; at < count; at++) {
        uint64_t index = cursor_varint(cursor);
        if (cursor->failed || index >= parser->file->frames.count) {
            cursor_fail(cursor);
            return;
        }
        leaf_first[at] = parser->file->frames.items[index];
    }
    previous->levels.count = kept;
    while (count)
        push_frame(parser->file, previous, leaf_first[--count]);
    previous->status = -1;
}

/* Tachyon wrote only the samples that matched its mode, whatever their status says. */
static States states_of(const TachyonFile *file, uint8_t status)
{
    return (States)(MODE_NEEDS[file->run.mode] | (status & STATUS_HOLDS_GIL ? STATE_HOLDS_GIL : 0) |
                    (status & STATUS_WANTS_GIL ? STATE_WANTS_GIL : 0) |
                    (status & STATUS_ON_CPU ? STATE_ON_CPU : 0) |
                    (status & STATUS_EXCEPTION ? STATE_EXCEPTION : 0));
}

static bool take_sample(Parser *parser, RecordKind kind, TachyonThread *thread, Previous *previous)
{
    uint64_t gap_us = field_unsigned(&parser->cursor, TIME_LIMIT_US - previous->time_us);
    uint8_t status = cursor_u8(&parser->cursor);
    if (kind != RECORD_REPEAT)
        take_stack(parser, kind, previous);
    if (parser->cursor.failed || parser->samples->sample_count == parser->file->sample_count)
        return false;

    Buffer *tail = &thread->stream.tail;
    ShortGap gap =
        status == previous->status ? (ShortGap)MIN(gap_us, SAMPLE_IN_FULL) : SAMPLE_IN_FULL;
    buffer_add(tail, &gap, sizeof gap);
    if (gap == SAMPLE_IN_FULL) {
        Level top = top_of(previous);
        buffer_add_varint(tail, gap_us);
        buffer_add_varint(tail, top.stack);
        buffer_add_varint(tail, top.states | states_of(parser->file, status));
        thread->thread.is_main |= status & STATUS_MAIN_THREAD;
        previous->status = status;
    }
    previous->time_us += gap_us;
    parser->samples->sample_count++;
    return true;
}

/* The bulk of any file: repeats with the same status and a gap of one or two bytes. Takes up to
 * `most` of them, as take_sample() would one by one, and returns how many. */
static size_t take_plain_repeats(Parser *parser, uint64_t most, Buffer *tail, Previous *previous)
{
    enum { LONGEST_BYTES = 3, LONGEST_GAP_US = 1 << 14, BATCH = 512 };
    most = MIN(MIN(most, BATCH), parser->cursor.left / LONGEST_BYTES);
    most = MIN(most, parser->file->sample_count - parser->samples->sample_count);
    most = MIN(most, (TIME_LIMIT_US - previous->time_us) / LONGEST_GAP_US);
    ShortGap gaps[BATCH];
    const uint8_t *at = parser->cursor.at;
    uint64_t length_us = 0;
    size_t count = 0;
    for (; count < most; count++) {
        if (at[0] >= 0x80 && at[1] < 0x80 && at[2] == previous->status) {
            gaps[count] = (ShortGap)((at[0] & 0x7F) | at[1] << 7);
            at += 3;
        } else if (at[0] < 0x80 && at[1] == previous->status) {
            gaps[count] = at[0];
            at += 2;
        } else {
            break;
        }
        length_us += gaps[count];
    }
    buffer_add(tail, gaps, count * sizeof *gaps);
    cursor_bytes(&parser->cursor, (size_t)(at - parser->cursor.at));
    previous->time_us += length_us;
    parser->samples->sample_count += count;
    return count;
}

static bool take_record(Parser *parser)
{
    uint32_t index = take_thread(parser);
    uint8_t kind = cursor_u8(&parser->cursor);
    uint64_t count = kind == RECORD_REPEAT ? cursor_varint(&parser->cursor) : 1;
    if (index == NO_INDEX || kind > RECORD_POP_PUSH || count == 0)
        return false;
    TachyonThread *thread = &parser->samples->threads.items[index];
    Previous *previous = &parser->previous.items[index];
    while (count) {
        size_t taken = take_plain_repeats(parser, kind == RECORD_REPEAT ? count : 0,
                                          &thread->stream.tail, previous);
        if (!taken && !take_sample(parser, kind, thread, previous))
            return false;
        count -= MAX(taken, 1);
        parser->store_failed =
            !stream_settle(&parser->samples->store, &thread->stream, parser->error);
        if (parser->store_failed)
            return false;
        refill(parser);
    }
    return true;
}

static void parser_free(Parser *parser)
{
    for (size_t at = 0; at < parser->previous.count; at++)
        vec_done(&parser->previous.items[at].levels);
    vec_done(&parser->previous);
    map_done(&parser->threads);
    ZSTD_freeDCtx(parser->zstd);
    free(parser);
}

bool tachyon_read_records(const TachyonFile *file, TachyonSamples *samples,
                          atomic_uint *progress_permille, Error *error)
{
    Parser *parser = alloc_zeroed(1, sizeof *parser);
    parser->file = file;
    parser->samples = samples;
    parser->error = error;
    parser->offset = TACHYON_HEADER_BYTES;
    parser->zstd = file->compressed ? ZSTD_createDCtx() : NULL;
    parser->cursor = cursor_over(parser->window, 0);
    refill(parser);
    bool sound = true;
    while (sound && parser->cursor.left) {
        sound = take_record(parser);
        unsigned permille = (unsigned)(1000 * samples->sample_count / MAX(file->sample_count, 1));
        atomic_store_explicit(progress_permille, permille, memory_order_relaxed);
    }
    bool whole = sound && samples->sample_count == file->sample_count;
    if (!whole && !parser->store_failed)
        error_set(error, "%s",
                  parser->previous.count == TACHYON_THREAD_LIMIT
                      ? "it has more threads than the limit"
                      : "its samples are damaged from there on");
    parser_free(parser);
    return whole;
}
