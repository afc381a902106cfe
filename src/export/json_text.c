#include "export/json_text.h"

#include "base/clock.h"

void json_add_string(Buffer *out, const char *clean_text)
{
    vec_push(out, '"');
    for (const char *at = clean_text; *at; at++) {
        if (*at == '"' || *at == '\\')
            buffer_add(out, (const char[]){'\\', *at}, 2);
        else if ((unsigned char)*at < ' ' || *at == '<')
            buffer_format(out, "\\u%04x", (unsigned)*at);
        else
            vec_push(out, *at);
    }
    vec_push(out, '"');
}

/* The last `decimals` digits go after a point. */
static void add_decimal(Buffer *out, int64_t value, int decimals)
{
    char text[24];
    char *at = text + sizeof text;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    for (int digits = 1; rest || digits <= decimals + 1; digits++, rest /= 10) {
        *--at = (char)('0' + rest % 10);
        if (digits == decimals)
            *--at = '.';
    }
    if (value < 0)
        *--at = '-';
    buffer_add(out, at, (size_t)(text + sizeof text - at));
}

void json_add_integer(Buffer *out, int64_t value)
{
    add_decimal(out, value, 0);
}

void json_add_milliseconds(Buffer *out, int64_t time_ns)
{
    add_decimal(out, time_ns / NS_PER_US, 3);
}

void json_add_integers(Buffer *out, const int64_t *values, size_t count)
{
    vec_push(out, '[');
    for (size_t at = 0; at < count; at++)
        json_add_integer(json_next(out), values[at]);
    vec_push(out, ']');
}

Buffer *json_next(Buffer *out)
{
    if (out->count && *vec_last(out) != '[' && *vec_last(out) != '{')
        vec_push(out, ',');
    return out;
}

Buffer *json_member(Buffer *out, const char *name)
{
    json_next(out);
    vec_push(out, '"');
    buffer_add_text(out, name);
    buffer_add_text(out, "\":");
    return out;
}
