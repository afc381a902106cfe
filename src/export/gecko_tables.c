#include "export/gecko_tables.h"

#include "export/json_text.h"
#include "export/listing.h"
#include "export/naming.h"

/* Source text is embedded, for the viewer's source view, until there is this much. */
enum { SOURCE_BUDGET_BYTES = 8 << 20 };

static const struct {
    const char *name, *color;
} CATEGORIES[CATEGORY_COUNT] = {
    [ACTIVITY_PYTHON] = {"Python", "yellow"},
    [ACTIVITY_NATIVE] = {"Native", "blue"},
    [ACTIVITY_GC] = {"GC", "orange"},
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

static uint32_t table_row(GeckoTable *table, uint32_t first, uint32_t second)
{
    uint64_t *number = map_slot(&table->numbers, pair_key(first, second));
    if (!*number) {
        vec_push(&table->rows, (GeckoRow){first, second});
        *number = table->rows.count;
    }
    return (uint32_t)(*number - 1);
}

static void table_done(GeckoTable *table)
{
    vec_done(&table->rows);
    map_done(&table->numbers);
}

void gecko_tables_done(GeckoTables *tables)
{
    table_done(&tables->frames);
    table_done(&tables->stacks);
    table_done(&tables->files);
    vec_done(&tables->file_owners);
    map_done(&tables->known_stacks);
    vec_done(&tables->unwound);
}

static uint32_t category_of(FrameKind kind)
{
    switch (kind) {
    case FRAME_PYTHON:
        return ACTIVITY_PYTHON;
    case FRAME_GC:
        return ACTIVITY_GC;
    case FRAME_NATIVE:
        return ACTIVITY_NATIVE;
    case FRAME_TASK:
        return CATEGORY_TASK;
    default:
        return CATEGORY_OTHER;
    }
}

int64_t gecko_tables_stack(GeckoTables *tables, const TimelineProcess *process, StackId stack,
                           uint32_t skipped, Activity activity)
{
    uint64_t *number =
        map_slot(&tables->known_stacks, pair_key(stack, skipped * ACTIVITY_COUNT + activity));
    if (*number)
        return (int64_t)*number - 1;
    const Symbols *symbols = tables->timeline->symbols;
    symbols_unwind(symbols, stack, &tables->unwound);
    size_t depth = tables->unwound.count;
    for (size_t at = skipped < depth ? skipped : 0; at < depth; at++) {
        FrameId frame = tables->unwound.items[at];
        const Function *function = symbols_function_of(symbols, frame);
        if (function->file &&
            table_row(&tables->files, function->file, 0) == tables->file_owners.count)
            vec_push(&tables->file_owners, process);
        uint32_t category = at + 1 == depth ? (uint32_t)activity : category_of(function->kind);
        uint32_t row = table_row(&tables->frames, frame, category);
        *number = table_row(&tables->stacks, (uint32_t)*number, row) + 1;
    }
    return (int64_t)*number - 1;
}

/* A table is an object of equally long arrays. Strings follow the spans' names in this order: the
 * files' names, then the functions'. */
typedef struct {
    const GeckoTables *tables;
    const Symbols *symbols;
    Buffer *json;
    size_t length; /* of the table being written */
} Writer;

enum { NULL_CELL = -1 };
typedef int64_t Cell(const Writer *writer, uint32_t row);

static void begin_table(Writer *writer, const char *name, size_t length)
{
    writer->length = length;
    buffer_format(json_member(writer->json, name), "{\"length\":%zu", length);
}

static void add_column(const Writer *writer, const char *name, Cell *cell)
{
    Buffer *json = writer->json;
    buffer_add_text(json_member(json, name), "[");
    for (uint32_t row = 0; row < writer->length; row++) {
        int64_t value = cell(writer, row);
        if (value == NULL_CELL)
            buffer_add_text(json_next(json), "null");
        else
            json_add_integer(json_next(json), value);
    }
    vec_push(json, ']');
}

static void add_constant(const Writer *writer, const char *name, const char *value)
{
    buffer_add_text(json_member(writer->json, name), "[");
    for (size_t row = 0; row < writer->length; row++)
        buffer_add_text(json_next(writer->json), value);
    vec_push(writer->json, ']');
}

static int64_t stack_frame(const Writer *writer, uint32_t row)
{
    return writer->tables->stacks.rows.items[row].second;
}

static int64_t stack_prefix_offset(const Writer *writer, uint32_t row)
{
    uint32_t parent_number = writer->tables->stacks.rows.items[row].first;
    return parent_number ? row + 1 - parent_number : 0;
}

static const Frame *frame_at(const Writer *writer, uint32_t row)
{
    return symbols_frame(writer->symbols, writer->tables->frames.rows.items[row].first);
}

/* The rows of funcTable are the functions from id 1 on. */
static int64_t frame_function(const Writer *writer, uint32_t row)
{
    return frame_at(writer, row)->function - 1;
}

static int64_t frame_line(const Writer *writer, uint32_t row)
{
    return frame_at(writer, row)->line > 0 ? frame_at(writer, row)->line : NULL_CELL;
}

static int64_t frame_column(const Writer *writer, uint32_t row)
{
    return frame_at(writer, row)->column >= 0 ? frame_at(writer, row)->column + 1LL : NULL_CELL;
}

static int64_t frame_category(const Writer *writer, uint32_t row)
{
    return writer->tables->frames.rows.items[row].second;
}

static int64_t file_name(const Writer *writer, uint32_t row)
{
    (void)writer;
    return SPAN_KIND_COUNT + row;
}

static int64_t function_name(const Writer *writer, uint32_t row)
{
    return (int64_t)(SPAN_KIND_COUNT + writer->tables->files.rows.count + row);
}

static int64_t function_file(const Writer *writer, uint32_t row)
{
    StringId file = symbols_function(writer->symbols, row + 1)->file;
    const uint64_t *number = map_find(&writer->tables->files.numbers, pair_key(file, 0));
    return number ? (int64_t)*number - 1 : NULL_CELL;
}

static int64_t function_line(const Writer *writer, uint32_t row)
{
    int32_t line = symbols_function(writer->symbols, row + 1)->first_line;
    return line > 0 ? line : NULL_CELL;
}

static void add_strings(const Writer *writer)
{
    Buffer *json = writer->json;
    const Symbols *symbols = writer->symbols;
    Buffer scratch = {0};
    buffer_add_text(json_member(json, "stringArray"), "[");
    for (size_t kind = 0; kind < SPAN_KIND_COUNT; kind++)
        json_add_string(json_next(json), SPAN_INFO[kind].name);
    for (size_t row = 0; row < writer->tables->files.rows.count; row++)
        json_add_string(json_next(json),
                        symbols_string(symbols, writer->tables->files.rows.items[row].first));
    for (FunctionId id = 1; id < symbols_function_count(symbols); id++)
        json_add_string(json_next(json),
                        naming_function(symbols, symbols_function(symbols, id), &scratch));
    vec_push(json, ']');
    vec_done(&scratch);
}

static void add_source_texts(const Writer *writer)
{
    Buffer *json = writer->json;
    const GeckoTables *tables = writer->tables;
    Buffer text = {0};
    size_t spent_bytes = 0;
    buffer_add_text(json_member(json, "content"), "[");
    for (size_t row = 0; row < writer->length; row++) {
        const char *file = symbols_string(writer->symbols, tables->files.rows.items[row].first);
        if (spent_bytes < SOURCE_BUDGET_BYTES &&
            listing_read_text(tables->timeline->export, &tables->file_owners.items[row]->info, file,
                              &text, &(Error){0})) {
            json_add_string(json_next(json), buffer_text(&text));
            spent_bytes += text.count;
        } else {
            buffer_add_text(json_next(json), "null");
        }
    }
    vec_push(json, ']');
    vec_done(&text);
}

static void add_sources(Writer *writer)
{
    begin_table(writer, "sources", writer->tables->files.rows.count);
    add_constant(writer, "id", "null");
    add_column(writer, "filename", file_name);
    add_constant(writer, "startLine", "1");
    add_constant(writer, "startColumn", "1");
    add_constant(writer, "sourceMapURL", "null");
    add_source_texts(writer);
    vec_push(writer->json, '}');
}

static void add_functions(Writer *writer)
{
    begin_table(writer, "funcTable", symbols_function_count(writer->symbols) - 1);
    add_column(writer, "name", function_name);
    add_constant(writer, "isJS", "true"); /* the viewer's word for interpreted code */
    add_constant(writer, "relevantForJS", "false");
    add_constant(writer, "resource", "-1");
    add_column(writer, "source", function_file);
    add_column(writer, "lineNumber", function_line);
    add_constant(writer, "columnNumber", "null");
    add_constant(writer, "originalLocation", "null");
    vec_push(writer->json, '}');
}

static void add_frames(Writer *writer)
{
    begin_table(writer, "frameTable", writer->tables->frames.rows.count);
    add_column(writer, "func", frame_function);
    add_column(writer, "line", frame_line);
    add_column(writer, "column", frame_column);
    add_column(writer, "category", frame_category);
    add_constant(writer, "subcategory", "0");
    add_constant(writer, "address", "-1");
    add_constant(writer, "lib", "-1");
    add_constant(writer, "inlineDepth", "0");
    add_constant(writer, "nativeSymbol", "null");
    add_constant(writer, "innerWindowID", "null");
    add_constant(writer, "originalLocation", "null");
    vec_push(writer->json, '}');
}

void gecko_tables_add_shared(const GeckoTables *tables, Buffer *json)
{
    Writer writer = {.tables = tables, .symbols = tables->timeline->symbols, .json = json};
    vec_push(json, '{');
    add_strings(&writer);
    add_sources(&writer);
    add_functions(&writer);
    add_frames(&writer);
    begin_table(&writer, "stackTable", tables->stacks.rows.count);
    add_column(&writer, "frame", stack_frame);
    add_column(&writer, "prefixOffset", stack_prefix_offset);
    buffer_add_text(json, "},\"resourceTable\":{\"length\":0,\"name\":[],\"host\":[],\"type\":[]},"
                          "\"nativeSymbols\":{\"length\":0,\"libIndex\":[],\"address\":[],"
                          "\"name\":[],\"functionSize\":[]},"
                          "\"sourceLocationTable\":{\"length\":0,\"source\":[],\"line\":[],"
                          "\"column\":[]}}");
}
