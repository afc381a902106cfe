#include "base/text.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"

/* UTF-8 is coded here because the C library's converters follow the user's locale. */

enum { LAST_CHARACTER = 0x10FFFF };
static const uint32_t FIRST_OF_LENGTH[] = {0, 0, 0x80, 0x800, 0x10000};

static bool is_surrogate(uint32_t character)
{
    return character >= 0xD800 && character <= 0xDFFF;
}

static void add_escape(Buffer *out, uint32_t character)
{
    buffer_format(out, character < 0x100 ? "\\x%02x" : "\\u%04x", character);
}

void text_add_character(Buffer *out, uint32_t character)
{
    if (character == 0 || is_surrogate(character) || character > LAST_CHARACTER) {
        add_escape(out, character);
    } else if (character < 0x80) {
        vec_push(out, (char)character);
    } else {
        unsigned length = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
        vec_push(out, (char)(0xFF00U >> length | character >> 6 * (length - 1)));
        while (--length)
            vec_push(out, (char)(0x80 | (character >> 6 * (length - 1) & 0x3F)));
    }
}

size_t text_decode(const char *bytes, size_t size_bytes, uint32_t *character)
{
    if (size_bytes == 0)
        return 0;
    uint32_t value = *character = (uint8_t)bytes[0];
    if (value < 0x80)
        return 1;
    size_t length = value < 0xE0 ? 2 : value < 0xF0 ? 3 : 4;
    if (value < 0xC0 || value >= 0xF8 || length > size_bytes)
        return 0;
    value &= 0x7FU >> length;
    for (size_t at = 1; at < length; at++) {
        if ((bytes[at] & 0xC0) != 0x80)
            return 0;
        value = value << 6 | (bytes[at] & 0x3F);
    }
    if (value < FIRST_OF_LENGTH[length] || value > LAST_CHARACTER || is_surrogate(value))
        return 0;
    *character = value;
    return length;
}

static bool is_unprintable(uint32_t character)
{
    return character < 0x20 || (character >= 0x7F && character < 0xA0) ||
           (character >= 0x2028 && character <= 0x202E) ||
           (character >= 0x2066 && character <= 0x2069);
}

/* With `also` NULL, only what is not clean is escaped. */
static void add_escaped(Buffer *out, const char *bytes, size_t size_bytes, const char *also)
{
    for (size_t at = 0; at < size_bytes;) {
        uint32_t character;
        size_t length = text_decode(bytes + at, size_bytes - at, &character);
        if (length == 0 || character == 0 ||
            (also && (is_unprintable(character) || (length == 1 && strchr(also, bytes[at])))))
            add_escape(out, character);
        else
            buffer_add(out, bytes + at, length);
        at += MAX(length, 1);
    }
}

void text_add_clean(Buffer *out, const char *bytes, size_t size_bytes)
{
    size_t plain = 0;
    while (plain < size_bytes && (int8_t)bytes[plain] > 0)
        plain++;
    buffer_add(out, bytes, plain);
    if (plain < size_bytes)
        add_escaped(out, bytes + plain, size_bytes - plain, NULL);
}

void text_add_printable(Buffer *out, const char *text, const char *also)
{
    add_escaped(out, text, strlen(text), also);
}

void text_copy_clean(char *to, size_t size_bytes, const char *text)
{
    Buffer clean = {0};
    text_add_clean(&clean, text, strlen(text));
    const char *bytes = buffer_text(&clean);
    size_t length = MIN(clean.count, size_bytes - 1);
    while (length && (bytes[length] & 0xC0) == 0x80)
        length--;
    memcpy(to, bytes, length);
    to[length] = '\0';
    vec_done(&clean);
}

const char *text_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

Figure text_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    Figure figure = {0};
    for (int from = 0, to = 0; from < length; from++) {
        if (from && (length - from) % 3 == 0)
            figure.text[to++] = ',';
        figure.text[to++] = digits[from];
    }
    return figure;
}

Figure text_bytes(uint64_t size_bytes)
{
    static const char *const UNITS[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    double size = (double)size_bytes;
    size_t unit = 0;
    for (; size >= 999.5; unit++)
        size /= 1024;
    Figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", unit && size < 9.95, size, UNITS[unit]);
    return figure;
}

Figure text_duration(int64_t length_ns)
{
    Figure figure;
    int64_t seconds = length_ns / NS_PER_S;
    if (length_ns < NS_PER_MS)
        snprintf(figure.text, sizeof figure.text, "%" PRId64 " us", length_ns / NS_PER_US);
    else if (seconds == 0)
        snprintf(figure.text, sizeof figure.text, "%" PRId64 " ms", length_ns / NS_PER_MS);
    else if (seconds < 100)
        snprintf(figure.text, sizeof figure.text, "%.1f s", (double)length_ns / NS_PER_S);
    else if (seconds < 3600)
        snprintf(figure.text, sizeof figure.text, "%dm%02ds", (int)seconds / 60, (int)seconds % 60);
    else
        snprintf(figure.text, sizeof figure.text, "%" PRId64 "h%02dm", seconds / 3600,
                 (int)(seconds / 60 % 60));
    return figure;
}
