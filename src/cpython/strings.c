#include "cpython/strings.h"

#include <inttypes.h>

#include "base/text.h"

enum {
    HEADER_BYTES = 96, /* enough for any string's or bytes object's */
    PIECE_BYTES = 4096,
};

#define LONGEST_STRING ((uint64_t)1 << 40) /* anything longer is garbage */
#define LAST_CHARACTER 0x10FFFFU

typedef struct {
    Address data;
    uint64_t length;
    size_t width; /* bytes a character */
    uint32_t largest;
} StringShape;

static bool read_shape(const Layout *layout, Memory *memory, Address string, StringShape *shape)
{
    char header[HEADER_BYTES];
    if (!string || !memory_read(memory, string, header, (size_t)layout->string.ascii_data))
        return false;
    uint32_t state = (uint32_t)load_i32(header, (size_t)layout->string.state);
    bool compact = state >> layout->string.compact_bit & 1;
    bool ascii = state >> layout->string.ascii_bit & 1;
    *shape = (StringShape){
        .data = string + (Address)(compact && ascii ? layout->string.ascii_data
                                                    : layout->string.compact_data),
        .length = load_u64(header, (size_t)layout->string.length),
        .width = state >> layout->string.kind_bit & 7,
        .largest = ascii ? 0x7F : LAST_CHARACTER,
    };
    bool known_width = shape->width == 1 || (!ascii && (shape->width == 2 || shape->width == 4));
    return known_width && shape->length < LONGEST_STRING &&
           (compact || memory_read_word(memory, shape->data, &shape->data));
}

static bool is_plain(const uint8_t *bytes, size_t size_bytes)
{
    for (size_t at = 0; at < size_bytes; at++)
        if (!bytes[at] || bytes[at] >= 0x80)
            return false;
    return true;
}

static bool add_characters(Memory *memory, const StringShape *shape, size_t count, Buffer *out)
{
    uint8_t piece[PIECE_BYTES];
    size_t total_bytes = count * shape->width;
    for (size_t done = 0; done < total_bytes; done += sizeof piece) {
        size_t size_bytes = MIN(sizeof piece, total_bytes - done);
        if (!memory_read(memory, shape->data + done, piece, size_bytes))
            return false;
        if (shape->width == 1 && is_plain(piece, size_bytes)) {
            buffer_add(out, piece, size_bytes);
            continue;
        }
        for (size_t at = 0; at < size_bytes; at += shape->width) {
            uint32_t character = piece[at];
            for (size_t byte = 1; byte < shape->width; byte++)
                character |= (uint32_t)piece[at + byte] << 8 * byte;
            if (character > shape->largest)
                return false;
            text_add_character(out, character);
        }
    }
    return true;
}

ReadResult string_read(const Layout *layout, Memory *memory, Address string, size_t limit,
                       Buffer *out)
{
    StringShape shape;
    size_t count_before = out->count;
    if (!read_shape(layout, memory, string, &shape) ||
        !add_characters(memory, &shape, MIN(shape.length, limit), out)) {
        out->count = count_before;
        return READ_FAILED;
    }
    if (shape.length <= limit)
        return READ_WHOLE;
    buffer_format(out, "(len=%" PRIu64 ")", shape.length);
    return READ_TRUNCATED;
}

bool string_read_raw(const Layout *layout, Memory *memory, Address string, size_t limit,
                     Buffer *out, size_t *width, uint64_t *length)
{
    StringShape shape;
    if (!read_shape(layout, memory, string, &shape))
        return false;
    *width = shape.width;
    *length = shape.length;
    out->count = MIN(shape.length, limit) * shape.width;
    vec_reserve(out, out->count + 1);
    return !out->count || memory_read(memory, shape.data, out->items, out->count);
}

bool string_equals(const Layout *layout, Memory *memory, Address string, const char *ascii)
{
    StringShape shape;
    char text[SHORT_STRING_BYTES];
    size_t length = strlen(ascii);
    return length <= sizeof text && read_shape(layout, memory, string, &shape) &&
           shape.length == length && shape.width == 1 &&
           memory_read(memory, shape.data, text, length) && memcmp(text, ascii, length) == 0;
}

bool bytes_read(const Layout *layout, Memory *memory, Address bytes, size_t limit_bytes,
                Buffer *out)
{
    uint64_t size_bytes;
    out->count = 0;
    if (!bytes || !memory_read_word(memory, bytes + (Address)layout->sequence.size, &size_bytes) ||
        size_bytes > limit_bytes)
        return false;
    vec_reserve(out, size_bytes + 1);
    if (size_bytes &&
        !memory_read(memory, bytes + (Address)layout->sequence.bytes, out->items, size_bytes))
        return false;
    out->count = size_bytes;
    return true;
}
