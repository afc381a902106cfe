#include "cpython/lines.h"

#include "base/cursor.h"

typedef struct {
    Locations *locations;
    bool columns;
    uint32_t unit;
    int64_t line;
} Decoder;

static int32_t or_none(int64_t value, int32_t none)
{
    return value < 0 || value > INT32_MAX ? none : (int32_t)value;
}

static void add(Decoder *decoder, int64_t line, int64_t lines, int64_t column, int64_t end_column)
{
    Location location = {decoder->unit, or_none(line, NO_LINE), 0, NO_COLUMN, NO_COLUMN, 0};
    location.end_line = location.line;
    Locations *locations = decoder->locations;
    if (decoder->columns) {
        location.end_line = or_none(line + lines, location.line);
        location.column = or_none(column, NO_COLUMN);
        location.end_column = or_none(end_column, NO_COLUMN);
    }
    if (locations->count && vec_last(locations)->first_unit == location.first_unit)
        locations->count--; /* it covered nothing */
    if (decoder->columns || !locations->count || vec_last(locations)->line != location.line)
        vec_push(locations, location);
}

static void add_line(Decoder *decoder, int64_t line)
{
    add(decoder, line, 0, NO_COLUMN, NO_COLUMN);
}

/* 3.9: each pair steps the address, then the line. The last line lasts to the end. */
static void decode_steps(Decoder *decoder, Cursor *table)
{
    add_line(decoder, decoder->line);
    for (uint32_t byte = 0; table->left >= 2;) {
        byte += cursor_u8(table);
        decoder->unit = (byte + 1) / 2;
        decoder->line += (int8_t)cursor_u8(table);
        add_line(decoder, decoder->line);
    }
}

/* 3.10: each pair is the length of a range and the step to its line. */
static void decode_ranges(Decoder *decoder, Cursor *table)
{
    for (uint32_t byte = 0; table->left >= 2;) {
        byte += cursor_u8(table);
        int8_t step = (int8_t)cursor_u8(table);
        if (step != INT8_MIN)
            decoder->line += step;
        add_line(decoder, step == INT8_MIN ? NO_LINE : decoder->line);
        decoder->unit = byte / 2;
    }
    add_line(decoder, NO_LINE);
}

static int64_t read_unsigned(Cursor *table)
{
    int64_t value = 0;
    for (int shift = 0; shift < 36; shift += 6) {
        uint8_t byte = cursor_u8(table);
        value |= (int64_t)(byte & 0x3F) << shift;
        if (!(byte & 0x40))
            return value;
    }
    cursor_fail(table);
    return 0;
}

static int64_t read_signed(Cursor *table)
{
    int64_t value = read_unsigned(table);
    return value & 1 ? -(value >> 1) : value >> 1;
}

enum { FIRST_ONE_LINE_KIND = 10, NO_COLUMNS_KIND = 13, LONG_KIND = 14, NO_LOCATION_KIND = 15 };

static void decode_location(Decoder *decoder, Cursor *table, int kind)
{
    int64_t lines = 0;
    int64_t column = NO_COLUMN;
    int64_t end_column = NO_COLUMN;
    if (kind < FIRST_ONE_LINE_KIND) {
        uint8_t both = cursor_u8(table);
        column = kind * 8 + (both >> 4 & 7);
        end_column = column + (both & 15);
    } else if (kind < NO_COLUMNS_KIND) {
        decoder->line += kind - FIRST_ONE_LINE_KIND;
        column = cursor_u8(table);
        end_column = cursor_u8(table);
    } else if (kind != NO_LOCATION_KIND) {
        decoder->line += read_signed(table);
    }
    if (kind == LONG_KIND) {
        lines = read_unsigned(table);
        column = read_unsigned(table) - 1;
        end_column = read_unsigned(table) - 1;
    }
    add(decoder, kind == NO_LOCATION_KIND ? NO_LINE : decoder->line, lines, column, end_column);
}

/* From 3.11. */
static void decode_locations(Decoder *decoder, Cursor *table)
{
    for (uint8_t head; (head = cursor_u8(table)) & 0x80;) {
        decode_location(decoder, table, head >> 3 & 15);
        if (table->failed)
            break;
        decoder->unit += (head & 7U) + 1;
    }
    add_line(decoder, NO_LINE);
}

void lines_decode(int minor_version, const void *table, size_t size_bytes, int32_t first_line,
                  bool columns, Locations *locations)
{
    Decoder decoder = {.locations = locations, .columns = columns, .line = first_line};
    Cursor cursor = cursor_over(table, size_bytes);
    locations->count = 0;
    if (minor_version == 9)
        decode_steps(&decoder, &cursor);
    else if (minor_version == 10)
        decode_ranges(&decoder, &cursor);
    else
        decode_locations(&decoder, &cursor);
    vec_trim(locations);
}

Location *lines_find(const Locations *locations, uint32_t unit)
{
    size_t begun = BISECT(at, locations->count, locations->items[at].first_unit <= unit);
    return &locations->items[begun ? begun - 1 : 0];
}
