#include <byteswap.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "record/columns.h"
#include "record/field.h"
#include "record/file.h"
#include "record/tachyon.h"

enum { VERSION = 1, FOOTER_BYTES = 32, NO_OPCODE = 255, UNKNOWN_POSITION = -1 };

enum {
    CONFIGURED_MODE = 7, /* one more than Tachyon's number for it */
    CONFIGURED_FEATURES = 1 << 3,
    CONFIGURED_NATIVE = 1 << 5,
    CONFIGURED_GC = 1 << 6,
    CONFIGURED_OPCODES = 1 << 7,
};

static const Mode MODES[CONFIGURED_MODE + 1] = {
    [2] = MODE_CPU, [3] = MODE_GIL, [5] = MODE_EXCEPTION};

typedef struct {
    TachyonFile *file;
    OpcodeNamer *namer;
    int minor_version;
    uint64_t frames_offset;
    VEC(StringId) strings;
} Tables;

uint32_t tachyon_u32(const TachyonFile *file, Cursor *cursor)
{
    uint32_t value = cursor_u32(cursor);
    return file->big_endian ? bswap_32(value) : value;
}

uint64_t tachyon_u64(const TachyonFile *file, Cursor *cursor)
{
    uint64_t value = cursor_u64(cursor);
    return file->big_endian ? bswap_64(value) : value;
}

static bool refuse(const TachyonFile *file, const char *why, Error *error)
{
    return error_set(error, "%.500s is a Tachyon recording that cannot be read: %s",
                     file->input.name, why);
}

static void take_python_version(Tables *tables, Cursor *header)
{
    ProcessInfo *process = &tables->file->process;
    unsigned major = cursor_u8(header);
    unsigned minor = cursor_u8(header);
    unsigned micro = cursor_u8(header);
    cursor_u8(header);
    tables->minor_version = (int)minor;
    process->hexversion = major << 24 | minor << 16 | micro << 8;
    snprintf(process->version, sizeof process->version, "%u.%u.%u", major, minor, micro);
    snprintf(process->command, sizeof process->command, "python");
}

static void take_configuration(TachyonFile *file, uint32_t configuration)
{
    file->run.mode = MODES[configuration & CONFIGURED_MODE];
    file->run.native = configuration & CONFIGURED_NATIVE;
    file->run.opcodes = configuration & CONFIGURED_OPCODES;
    file->known_states = STATE_HOLDS_GIL | STATE_WANTS_GIL | STATE_EXCEPTION;
    file->known_states |= MODE_NEEDS[file->run.mode];
    if (configuration & CONFIGURED_GC || !(configuration & CONFIGURED_FEATURES))
        file->known_states |= STATE_GC;
}

static bool read_header(Tables *tables, Error *error)
{
    TachyonFile *file = tables->file;
    char bytes[TACHYON_HEADER_BYTES];
    if (!file_read(file->input.fd, 0, bytes, sizeof bytes))
        return refuse(file, "it is cut short within its header", error);
    Cursor header = cursor_over(bytes, sizeof bytes);
    file->big_endian = bytes[0] == TACHYON_SIGNATURE_BIG_ENDIAN[0];
    cursor_u32(&header);
    uint32_t version = tachyon_u32(file, &header);
    if (version != VERSION)
        return error_set(error,
                         "%.500s is a Tachyon recording of format %" PRIu32 ", and this "
                         "tachyon-top reads format %d: a newer one may read it",
                         file->input.name, version, VERSION);
    take_python_version(tables, &header);
    cursor_u64(&header); /* the start, on a clock that means nothing elsewhere */
    uint64_t interval_us = tachyon_u64(file, &header);
    file->sample_count = tachyon_u64(file, &header);
    cursor_u32(&header); /* the number of threads */
    file->samples_end = tachyon_u64(file, &header);
    tables->frames_offset = tachyon_u64(file, &header);
    uint32_t compression = tachyon_u32(file, &header);
    take_configuration(file, tachyon_u32(file, &header));

    if (compression > 1 || interval_us == 0 || interval_us > 3600 * (NS_PER_S / NS_PER_US) ||
        file->samples_end < TACHYON_HEADER_BYTES || tables->frames_offset < file->samples_end)
        return refuse(file, "its header is damaged", error);
    file->compressed = compression;
    file->run.interval_ns = (int64_t)interval_us * NS_PER_US;
    if (file->sample_count > TACHYON_SAMPLE_LIMIT ||
        file->sample_count > (uint64_t)(RECORDED_WEIGHT_LIMIT_NS / file->run.interval_ns))
        return refuse(file, "it declares more samples than the limit", error);
    return true;
}

static bool take_strings(Tables *tables, Cursor cursor, uint32_t count)
{
    Buffer text = {0};
    for (; count && !cursor.failed; count--) {
        size_t length = cursor_varint(&cursor);
        const char *bytes = cursor_bytes(&cursor, length);
        text.count = 0;
        if (bytes)
            text_add_clean(&text, bytes, length);
        vec_push(&tables->strings,
                 symbols_intern_string(tables->file->symbols, buffer_text(&text)));
    }
    vec_done(&text);
    return !cursor.failed;
}

static StringId take_string(const Tables *tables, Cursor *cursor)
{
    uint64_t index = cursor_varint(cursor);
    if (index < tables->strings.count)
        return tables->strings.items[index];
    cursor_fail(cursor);
    return 0;
}

static bool is_launcher(const char *path)
{
    static const char LAUNCHER[] = "_sync_coordinator.py";
    size_t length = strlen(path);
    return length >= strlen(LAUNCHER) && strcmp(path + length - strlen(LAUNCHER), LAUNCHER) == 0;
}

/* Tachyon knows its synthetic frames by their text alone. */
static FrameKind marker_kind(const char *name)
{
    return strcmp(name, "<GC>") == 0       ? FRAME_GC
           : strcmp(name, "<native>") == 0 ? FRAME_NATIVE
                                           : FRAME_UNREADABLE;
}

static Frame take_position(Cursor *cursor)
{
    Frame frame = {.line = (int32_t)field_signed(cursor, INT32_MIN, INT32_MAX)};
    frame.end_line = (int32_t)field_after(cursor, frame.line, INT32_MIN, INT32_MAX);
    frame.column = (int32_t)field_signed(cursor, NO_COLUMN, INT32_MAX);
    frame.end_column = (int32_t)field_after(cursor, frame.column, INT32_MIN, INT32_MAX);
    if (frame.line == UNKNOWN_POSITION)
        frame = (Frame){.line = NO_LINE, .end_line = NO_LINE, .column = NO_COLUMN};
    if (frame.column == NO_COLUMN || frame.end_column < 0)
        frame.end_column = NO_COLUMN;
    return frame;
}

static FrameId take_frame(const Tables *tables, Cursor *cursor)
{
    Symbols *symbols = tables->file->symbols;
    Function function = {.file = take_string(tables, cursor)};
    function.name = take_string(tables, cursor);
    Frame frame = take_position(cursor);
    uint8_t opcode = cursor_u8(cursor);
    const char *path = symbols_string(symbols, function.file);
    const char *name = symbols_string(symbols, function.name);
    if (cursor->failed || is_launcher(path))
        return 0;
    if (strcmp(path, "~") == 0 && frame.line == NO_LINE)
        return symbols_intern_marker(symbols, marker_kind(name), name);
    const char *opcode_text =
        opcode == NO_OPCODE || !tables->namer ? NULL : tables->namer(tables->minor_version, opcode);
    frame.opcode = opcode_text ? symbols_intern_string(symbols, opcode_text) : 0;
    frame.function = symbols_intern_function(symbols, function);
    return symbols_intern_frame(symbols, frame);
}

static bool take_tables(Tables *tables, const char *bytes, size_t size_bytes)
{
    TachyonFile *file = tables->file;
    Cursor footer = cursor_over(bytes + size_bytes - FOOTER_BYTES, FOOTER_BYTES);
    uint32_t string_count = tachyon_u32(file, &footer);
    uint32_t frame_count = tachyon_u32(file, &footer);
    size_t strings_bytes = tables->frames_offset - file->samples_end;
    if (!take_strings(tables, cursor_over(bytes, strings_bytes), string_count))
        return false;
    Cursor frames = cursor_over(bytes + strings_bytes, size_bytes - FOOTER_BYTES - strings_bytes);
    for (; frame_count && !frames.failed; frame_count--)
        vec_push(&file->frames, take_frame(tables, &frames));
    return !frames.failed;
}

bool tachyon_read_tables(TachyonFile *file, OpcodeNamer *namer, Error *error)
{
    static const char NO_TABLES[] =
        "it is cut short or damaged at its end, where Tachyon keeps the names of all functions";
    Tables tables = {.file = file, .namer = namer};
    if (!read_header(&tables, error))
        return false;
    if (tables.frames_offset > file->input.size_bytes - FOOTER_BYTES)
        return refuse(file, NO_TABLES, error);
    uint64_t size_bytes = file->input.size_bytes - file->samples_end;
    if (size_bytes > TACHYON_TABLES_LIMIT_BYTES)
        return refuse(file, "its names and frames are over the limit of 256 MiB", error);
    char *bytes = alloc_zeroed(size_bytes, 1);
    bool whole = file_read(file->input.fd, file->samples_end, bytes, size_bytes) &&
                 take_tables(&tables, bytes, size_bytes);
    free(bytes);
    vec_done(&tables.strings);
    return whole || refuse(file, NO_TABLES, error);
}
