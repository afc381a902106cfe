#include "cpython/literals.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/secrets.h"
#include "base/text.h"
#include "cpython/strings.h"

enum {
    DIGIT_BITS = 30,
    DIGIT_LIMIT = 512, /* 4,600 decimal digits: more than Python itself will print */
    BILLION = 1000000000,
    SIGN_NEGATIVE = 2,     /* in the size's low bits, from 3.12 */
    MASKING_MARGIN = 2048, /* characters read past the cut, to see a URL's "@" */
    LONGEST_SECRET_NAME = 128,
    LAST_CHARACTER = 0x10FFFF,
};

#define LONGEST_OBJECT ((uint64_t)1 << 40) /* anything longer is garbage */

/* Consumes the digits. */
static void add_decimal(uint32_t *digits, size_t count, Buffer *out)
{
    uint32_t groups[DIGIT_LIMIT + DIGIT_LIMIT / 16];
    size_t group_count = 0;
    do {
        uint64_t rest = 0;
        for (size_t at = count; at-- > 0;) {
            rest = rest << DIGIT_BITS | digits[at];
            digits[at] = (uint32_t)(rest / BILLION);
            rest %= BILLION;
        }
        groups[group_count++] = (uint32_t)rest;
        while (count && !digits[count - 1])
            count--;
    } while (count);
    for (size_t at = group_count; at-- > 0;)
        buffer_format(out, "%0*u", at + 1 == group_count ? 1 : 9, groups[at]);
}

void literal_add_int(Objects *objects, Address integer, size_t limit, Buffer *out)
{
    const Layout *layout = objects->layout;
    uint64_t size = object_word(objects, integer, layout->sequence.size);
    int shift = layout->sequence.int_size_shift;
    bool is_negative = shift ? (size & 3) == SIGN_NEGATIVE : (int64_t)size < 0;
    uint64_t count = shift ? size >> shift : is_negative ? -size : size;
    Address first = integer + (Address)layout->sequence.size + sizeof size;
    uint32_t digits[DIGIT_LIMIT] = {0};
    if (count > DIGIT_LIMIT) {
        object_copy(objects, first + (count - 1) * sizeof *digits, digits, sizeof *digits);
        if (count > LONGEST_OBJECT || !digits[0] || digits[0] >> DIGIT_BITS)
            objects->failed = true;
        else
            buffer_format(out, "<%sint of %" PRIu64 " bits>", is_negative ? "negative " : "",
                          (count - 1) * DIGIT_BITS + 32 - (unsigned)__builtin_clz(digits[0]));
        return;
    }
    if (count)
        object_copy(objects, first, digits, count * sizeof *digits);
    for (size_t at = 0; at < count; at++)
        objects->failed |= digits[at] >> DIGIT_BITS != 0;
    if (objects->failed)
        return;
    buffer_add_text(out, is_negative ? "-" : "");
    size_t start = out->count;
    add_decimal(digits, count, out);
    size_t length = out->count - start;
    if (length > limit) {
        out->count = start + limit;
        buffer_format(out, "...(%zu digits)", length);
    }
}

void literal_add_float(Objects *objects, Address number, Buffer *out)
{
    double value;
    object_copy(objects, number + (Address)objects->layout->object.body, &value, sizeof value);
    if (!isfinite(value)) {
        buffer_add_text(out, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
        return;
    }
    char text[32];
    int decimals = -1;
    do
        snprintf(text, sizeof text, "%.*e", ++decimals, value);
    while (decimals < 16 && strtod(text, NULL) != value);
    int exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10);
    if (exponent < -4 || exponent >= 16)
        buffer_add_text(out, text);
    else
        buffer_format(out, "%.*f", MAX(1, decimals - exponent), value);
}

/* Adds at most `limit` characters as clean text with backslashes doubled, and returns the length of
 * the whole. Control characters stay as they are, since they end a URL or a header. */
static uint64_t read_text(Objects *objects, Address object, Kind kind, size_t limit, Buffer *out)
{
    const Layout *layout = objects->layout;
    Buffer *raw = &objects->bytes;
    size_t width = 1;
    uint64_t length = 0;
    if (kind == KIND_STR) {
        objects->failed |=
            !string_read_raw(layout, &objects->memory, object, limit, raw, &width, &length);
    } else {
        length = object_word(objects, object, layout->sequence.size);
        Address data = kind == KIND_BYTES
                           ? object + (Address)layout->sequence.bytes
                           : object_word(objects, object, layout->sequence.bytearray);
        raw->count = MIN(length, limit);
        vec_reserve(raw, raw->count + 1);
        if (raw->count)
            object_copy(objects, data, raw->items, raw->count);
        objects->failed |= length > LONGEST_OBJECT;
    }
    for (size_t at = 0; at < raw->count && !objects->failed; at += width) {
        uint32_t character = 0;
        memcpy(&character, raw->items + at, width);
        if (character > LAST_CHARACTER)
            objects->failed = true;
        else if (character == '\\')
            buffer_add_text(out, "\\\\");
        else if (character >= 0x80 && kind != KIND_STR)
            buffer_format(out, "\\x%02x", character);
        else
            text_add_character(out, character);
    }
    return length;
}

/* The bytes of the character, or of the escape that stands for one, at the start of the text. */
static size_t unit_bytes(const char *text)
{
    uint32_t character;
    if (*text == '\\')
        return strnlen(text, text[1] == 'x' ? 4 : text[1] == 'u' ? 6 : 2);
    return MAX(1, text_decode(text, strnlen(text, 4), &character));
}

/* Returns whether all of it fitted. */
static bool add_quoted(const char *text, size_t limit, Buffer *out)
{
    char quote = strchr(text, '\'') && !strchr(text, '"') ? '"' : '\'';
    vec_push(out, quote);
    for (size_t count = 0; *text && count < limit; count++) {
        char unit[8] = "";
        size_t size_bytes = unit_bytes(text);
        memcpy(unit, text, size_bytes);
        text += size_bytes;
        if (*unit == quote)
            buffer_format(out, "\\%c", quote);
        else if (*unit == '\n' || *unit == '\r' || *unit == '\t')
            buffer_add_text(out, *unit == '\n' ? "\\n" : *unit == '\r' ? "\\r" : "\\t");
        else
            text_add_printable(out, unit, "");
    }
    vec_push(out, quote);
    return !*text;
}

void literal_add_text(Objects *objects, Address text, size_t limit, bool masks, Buffer *out)
{
    Kind kind = object_kind(objects, text);
    Buffer plain = {0};
    Buffer masked = {0};
    size_t wanted = limit + (masks ? MASKING_MARGIN : 0);
    uint64_t length = read_text(objects, text, kind, wanted, &plain);
    if (masks)
        secret_add_masked(&masked, buffer_text(&plain));
    buffer_add_text(out, kind == KIND_STR ? "" : "b");
    if (!add_quoted(buffer_text(masks ? &masked : &plain), limit, out) || length > wanted)
        buffer_format(out, "...(len=%" PRIu64 ")", length);
    vec_done(&plain);
    vec_done(&masked);
}

bool literal_names_secret(Objects *objects, Address object,
                          bool (*is_secret_name)(const char *, size_t))
{
    Kind kind = object_kind(objects, object);
    if (kind != KIND_STR && kind != KIND_BYTES)
        return false;
    Buffer name = {0};
    read_text(objects, object, kind, LONGEST_SECRET_NAME, &name);
    bool is_secret = is_secret_name(buffer_text(&name), name.count);
    vec_done(&name);
    return is_secret;
}
