#include "export/gecko/tables.h"

#include <inttypes.h>

#include "export/frame_names.h"
#include "export/json_text.h"
#include "export/source_text.h"

/* Source text is embedded, for the viewer's source view, until there is this much. Names such as
 * <string>, which are seldom those of files, get half of the places in the list to read. */
enum { SOURCE_BUDGET_BYTES = 8 << 20, MOST_READ_SOURCES = 1 << 15 };

static const struct {
    const char *name, *color;
} CATEGORIES[CATEGORY_COUNT] = {
    [ACTIVITY_PYTHON] = {"Python", "yellow"},
    [ACTIVITY_NATIVE] = {"Native", "blue"},
    [ACTIVITY_GC] = {"GC", "orange"},
    [ACTIVITY_WAITS_CPU] = {"Waiting for a CPU", "brown"},
    [ACTIVITY_WANTS_GIL] = {"Waiting for the GIL", "lightred"},
    [ACTIVITY_IDLE] = {"Idle", "transparent"},
    [ACTIVITY_UNKNOWN] = {"Native or idle", "darkgrey"},
    [ACTIVITY_AWAITING] = {"Awaiting", "lightblue"},
    [CATEGORY_OTHER] = {"Other", "grey"},
    [CATEGORY_TASK] = {"Task", "green"},
    [CATEGORY_EXCEPTION] = {"Exception", "magenta"},
    [CATEGORY_STALL] = {"Stall", "red"},
};

void gecko_tables_add_categories(Buffer *json)
{
    vec_push(json, '[');
    for (size_t at = 0; at < CATEGORY_COUNT; at++)
        buffer_format(json_next(json),
                      "{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
                      CATEGORIES[at].name, CATEGORIES[at].color);
    vec_push(json, ']');
}

static Buffer *cell(GeckoTables *tables, SharedColumn column)
{
    return column_cell(tables->writer, &tables->columns[column]);
}

static void add_or_null(GeckoTables *tables, SharedColumn column, bool is_known, int64_t value)
{
    if (is_known)
        json_add_integer(cell(tables, column), value);
    else
        buffer_add_text(cell(tables, column), "null");
}

static uint32_t add_string(GeckoTables *tables, const char *text)
{
    json_add_string(cell(tables, SHARED_STRINGS), text);
    return tables->string_count++;
}

void gecko_tables_init(GeckoTables *tables, const Timeline *timeline, ColumnWriter *writer)
{
    *tables = (GeckoTables){.timeline = timeline, .writer = writer};
    for (size_t kind = 0; kind < SPAN_KIND_COUNT; kind++)
        add_string(tables, SPAN_INFO[kind].name);
}

static void age(NamedRows *rows)
{
    map_done(&rows->older);
    rows->older = rows->recent;
    rows->recent = (RowsByText){0};
}

void gecko_tables_forget_ids(GeckoTables *tables)
{
    age(&tables->sources);
    age(&tables->functions);
    tables->earlier_frames += (uint32_t)tables->frames.count;
    tables->earlier_stacks += (uint32_t)tables->stacks.count;
    map_done(&tables->frames);
    map_done(&tables->stacks);
    map_done(&tables->known_stacks);
}

void gecko_tables_done(GeckoTables *tables)
{
    gecko_tables_forget_ids(tables);
    map_done(&tables->sources.older);
    map_done(&tables->functions.older);
    for (SharedColumn column = 0; column < SHARED_COLUMN_COUNT; column++)
        stream_done(&tables->columns[column]);
    for (size_t at = 0; at < tables->readable.count; at++)
        free(tables->readable.items[at].path);
    vec_done(&tables->readable);
    vec_done(&tables->unwound);
    vec_done(&tables->scratch);
}

static uint32_t category_of(FrameKind kind)
{
    switch (kind) {
    case FRAME_PYTHON:
        return ACTIVITY_PYTHON;
    case FRAME_GC:
        return ACTIVITY_GC;
    case FRAME_NATIVE:
    case FRAME_COMPILED:
        return ACTIVITY_NATIVE;
    case FRAME_TASK:
        return CATEGORY_TASK;
    default:
        return CATEGORY_OTHER;
    }
}

/* Sets `*row`, and says whether it is yet to be written. */
static bool assign_row(NamedRows *rows, const char *text, uint32_t *row)
{
    const uint32_t *known = map_find(&rows->recent, text);
    known = known ? known : map_find(&rows->older, text);
    *row = known ? *known : rows->length++;
    *map_slot(&rows->recent, text) = *row;
    return !known;
}

static uint32_t source_row(GeckoTables *tables, const TimelineProcess *process, const char *path)
{
    uint32_t row;
    if (assign_row(&tables->sources, path, &row)) {
        json_add_integer(cell(tables, SOURCE_NAME), add_string(tables, path));
        if (tables->readable.count < (*path == '<' ? MOST_READ_SOURCES / 2 : MOST_READ_SOURCES))
            vec_push(&tables->readable, (GeckoSource){row, alloc_string(path), process});
    }
    return row;
}

static uint32_t function_row(GeckoTables *tables, const TimelineProcess *process,
                             const Function *function)
{
    const Symbols *symbols = tables->timeline->symbols;
    int64_t source = -1;
    if (function->file)
        source = source_row(tables, process, symbols_string(symbols, function->file));
    tables->scratch.count = 0;
    buffer_format(&tables->scratch, "%d %" PRId64 " %" PRId32 " %s\n%s", (int)function->kind,
                  source, function->first_line, symbols_module_path(symbols, function),
                  symbols_string(symbols, function->name));
    uint32_t row;
    if (assign_row(&tables->functions, buffer_text(&tables->scratch), &row)) {
        const char *name = frame_names_function(symbols, function, &tables->scratch);
        json_add_integer(cell(tables, FUNCTION_NAME), add_string(tables, name));
        /* "JS" is the viewer's word for interpreted code, and it can hide all the rest. */
        buffer_add_text(cell(tables, FUNCTION_IS_JS),
                        function->kind == FRAME_COMPILED ? "false" : "true");
        add_or_null(tables, FUNCTION_SOURCE, function->file, source);
        add_or_null(tables, FUNCTION_LINE, function->first_line > 0, function->first_line);
    }
    return row;
}

static uint32_t frame_row(GeckoTables *tables, const TimelineProcess *process, GeckoFrame key)
{
    size_t count = tables->frames.count;
    uint32_t number = map_number(&tables->frames, key);
    if (number == count) {
        const Symbols *symbols = tables->timeline->symbols;
        const Frame *frame = symbols_frame(symbols, key.frame);
        json_add_integer(cell(tables, FRAME_FUNCTION),
                         function_row(tables, process, symbols_function(symbols, frame->function)));
        add_or_null(tables, FRAME_LINE, frame->line > 0, frame->line);
        add_or_null(tables, FRAME_COLUMN, frame->column >= 0, frame->column + 1LL);
        json_add_integer(cell(tables, FRAME_CATEGORY), key.category);
    }
    return tables->earlier_frames + number;
}

static int32_t stack_row(GeckoTables *tables, GeckoStack key)
{
    size_t count = tables->stacks.count;
    uint32_t number = map_number(&tables->stacks, key);
    int32_t row = (int32_t)(tables->earlier_stacks + number);
    if (number == count) {
        json_add_integer(cell(tables, STACK_FRAME), key.frame);
        json_add_integer(cell(tables, STACK_PREFIX_OFFSET),
                         key.parent == GECKO_NO_STACK ? 0 : row - key.parent);
    }
    return row;
}

int64_t gecko_tables_stack(GeckoTables *tables, const TimelineProcess *process, StackId stack,
                           uint32_t skipped, Activity activity)
{
    GeckoLeaf leaf = {stack, skipped, activity};
    const int32_t *known = map_find(&tables->known_stacks, leaf);
    if (known)
        return *known;
    int32_t row = GECKO_NO_STACK;
    const Symbols *symbols = tables->timeline->symbols;
    symbols_unwind(symbols, stack, &tables->unwound);
    size_t depth = tables->unwound.count;
    for (size_t at = skipped < depth ? skipped : 0; at < depth; at++) {
        FrameId frame = tables->unwound.items[at];
        uint32_t category = at + 1 == depth
                                ? (uint32_t)activity
                                : category_of(symbols_function_of(symbols, frame)->kind);
        row = stack_row(
            tables, (GeckoStack){row, frame_row(tables, process, (GeckoFrame){frame, category})});
    }
    *map_slot(&tables->known_stacks, leaf) = row;
    return row;
}

/* Only now has a recording given all of its fingerprints. */
static void write_source_texts(GeckoTables *tables)
{
    Stream column = {0};
    Buffer text = {0};
    size_t spent_bytes = 0;
    size_t next = 0;
    for (uint32_t row = 0; row < tables->sources.length; row++) {
        const GeckoSource *source =
            next < tables->readable.count && tables->readable.items[next].row == row
                ? &tables->readable.items[next++]
                : NULL;
        bool may_differ; /* of which the viewer could not warn */
        if (source && spent_bytes < SOURCE_BUDGET_BYTES &&
            source_text_read(tables->timeline->export, &source->process->info, source->path, &text,
                             &may_differ, &(Error){0}) &&
            !may_differ) {
            json_add_string(column_cell(tables->writer, &column), buffer_text(&text));
            spent_bytes += text.count;
        } else {
            buffer_add_text(column_cell(tables->writer, &column), "null");
        }
    }
    column_write(tables->writer, "content", &column);
    stream_done(&column);
    vec_done(&text);
}

/* A table is an object of equally long arrays: one of ours, or the same value in every row. */
typedef struct {
    const char *name;
    SharedColumn column;
    const char *constant;
} Member;

/* clang-format off */
static const Member SOURCE_MEMBERS[] = {
    {"filename", SOURCE_NAME, NULL},
    {"id", 0, "null"}, {"startLine", 0, "1"}, {"startColumn", 0, "1"}, {"sourceMapURL", 0, "null"},
    {0}};
static const Member FUNCTION_MEMBERS[] = {
    {"name", FUNCTION_NAME, NULL}, {"isJS", FUNCTION_IS_JS, NULL},
    {"source", FUNCTION_SOURCE, NULL}, {"lineNumber", FUNCTION_LINE, NULL},
    {"relevantForJS", 0, "false"}, {"resource", 0, "-1"}, {"columnNumber", 0, "null"},
    {"originalLocation", 0, "null"},
    {0}};
static const Member FRAME_MEMBERS[] = {
    {"func", FRAME_FUNCTION, NULL}, {"line", FRAME_LINE, NULL}, {"column", FRAME_COLUMN, NULL},
    {"category", FRAME_CATEGORY, NULL},
    {"subcategory", 0, "0"}, {"address", 0, "-1"}, {"lib", 0, "-1"}, {"inlineDepth", 0, "0"},
    {"nativeSymbol", 0, "null"}, {"innerWindowID", 0, "null"}, {"originalLocation", 0, "null"},
    {0}};
static const Member STACK_MEMBERS[] = {
    {"frame", STACK_FRAME, NULL}, {"prefixOffset", STACK_PREFIX_OFFSET, NULL},
    {0}};
/* clang-format on */

static void write_table(GeckoTables *tables, const char *name, const Member *members, size_t length)
{
    ColumnWriter *writer = tables->writer;
    buffer_format(json_member(&writer->json, name), "{\"length\":%zu", length);
    for (const Member *member = members; member->name; member++) {
        if (member->constant)
            column_write_constant(writer, member->name, member->constant, length);
        else
            column_write(writer, member->name, &tables->columns[member->column]);
    }
    if (members == SOURCE_MEMBERS)
        write_source_texts(tables);
    vec_push(&writer->json, '}');
}

void gecko_tables_write_shared(GeckoTables *tables)
{
    Buffer *json = &tables->writer->json;
    vec_push(json, '{');
    column_write(tables->writer, "stringArray", &tables->columns[SHARED_STRINGS]);
    write_table(tables, "sources", SOURCE_MEMBERS, tables->sources.length);
    write_table(tables, "funcTable", FUNCTION_MEMBERS, tables->functions.length);
    write_table(tables, "frameTable", FRAME_MEMBERS, tables->earlier_frames + tables->frames.count);
    write_table(tables, "stackTable", STACK_MEMBERS, tables->earlier_stacks + tables->stacks.count);
    buffer_add_text(json, ",\"resourceTable\":{\"length\":0,\"name\":[],\"host\":[],\"type\":[]},"
                          "\"nativeSymbols\":{\"length\":0,\"libIndex\":[],\"address\":[],"
                          "\"name\":[],\"functionSize\":[]},"
                          "\"sourceLocationTable\":{\"length\":0,\"source\":[],\"line\":[],"
                          "\"column\":[]}}");
}
