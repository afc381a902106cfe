#include "export/gecko/columns.h"

#include "export/json_text.h"
#include "record/file.h"

enum { SMALL_BLOCK_BYTES = 1000 };

Buffer *column_cell(ColumnWriter *writer, Stream *column)
{
    bool is_first = !column->tail.count;
    if (column->tail.count >= (writer->has_small_blocks ? SMALL_BLOCK_BYTES : STREAM_BLOCK_BYTES)) {
        writer->failed = writer->failed || !stream_move_tail(&writer->store, column, &writer->why);
        column->tail.count = 0;
    }
    if (!is_first)
        vec_push(&column->tail, ',');
    return &column->tail;
}

static void begin_array(ColumnWriter *writer, const char *name)
{
    buffer_add_text(json_member(&writer->json, name), "[");
    fwrite(writer->json.items, 1, writer->json.count, writer->out);
    writer->json.count = 0;
    vec_push(&writer->json, ']');
}

void column_write(ColumnWriter *writer, const char *name, Stream *column)
{
    begin_array(writer, name);
    Cursor block;
    while ((block = stream_next(&writer->store, column)).left)
        fwrite(block.at, 1, block.left, writer->out);
    if (block.failed && !writer->failed)
        writer->failed = !file_temporary_failed(&writer->why);
}

void column_write_constant(ColumnWriter *writer, const char *name, const char *value, size_t length)
{
    begin_array(writer, name);
    for (size_t row = 0; row < length; row++) {
        if (row)
            putc_unlocked(',', writer->out);
        fputs_unlocked(value, writer->out);
    }
}
