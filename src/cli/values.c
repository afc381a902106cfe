#include "cli/values.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"

#define BLANKS " \t\r\n"
#define SLOWEST_HZ 0.001
#define FASTEST_HZ 1e6
#define LONGEST_NS 1e18
#define SMALLEST_BYTES 0x1p12
#define LARGEST_BYTES 0x1p40

typedef struct {
    const char *suffix;
    double factor;
} Unit;

static bool is_word(const char *text, const char *word)
{
    text += strspn(text, BLANKS);
    size_t length = strlen(word);
    return strncasecmp(text, word, length) == 0 &&
           text[length + strspn(text + length, BLANKS)] == '\0';
}

/* A number and one of the units, which end with a NULL suffix. NAN, which fails every comparison,
 * for anything else. */
static double quantity(const char *text, const Unit *units)
{
    char *rest;
    double number = strtod(text, &rest);
    for (const Unit *unit = units; rest != text && unit->suffix; unit++)
        if (is_word(rest, unit->suffix))
            return number * unit->factor;
    return NAN;
}

bool value_rate(const char *text, int64_t *interval_ns, Error *error)
{
    static const Unit UNITS[] = {{"", 1}, {"hz", 1}, {"k", 1e3}, {"khz", 1e3}, {"mhz", 1e6}, {0}};
    double hz = quantity(text, UNITS);
    if (!(hz >= SLOWEST_HZ && hz <= FASTEST_HZ))
        return error_set(error, "give a rate from 0.001 Hz to 1 MHz, such as 1000, 10k or 2.5khz");
    *interval_ns = llround(1e6 / hz) * NS_PER_US;
    return true;
}

bool value_duration(const char *text, int64_t bare_unit_ns, int64_t *length_ns, Error *error)
{
    const Unit units[] = {
        {"", (double)bare_unit_ns},
        {"us", 1e3},
        {"ms", 1e6},
        {"s", 1e9},
        {"m", 60e9},
        {"min", 60e9},
        {"h", 3600e9},
        {"d", 86400e9},
        {0},
    };
    double ns = quantity(text, units);
    if (!(ns >= NS_PER_US && ns <= LONGEST_NS))
        return error_set(error, "give a positive number of %s, or a time such as 250ms, 1.5s or 5m",
                         bare_unit_ns == NS_PER_S ? "seconds" : "milliseconds");
    *length_ns = llround(ns / NS_PER_US) * NS_PER_US;
    return true;
}

bool value_size(const char *text, size_t *size_bytes, Error *error)
{
    static const Unit UNITS[] = {
        {"", 1},         {"b", 1},       {"k", 0x1p10},   {"kb", 0x1p10},
        {"kib", 0x1p10}, {"m", 0x1p20},  {"mb", 0x1p20},  {"mib", 0x1p20},
        {"g", 0x1p30},   {"gb", 0x1p30}, {"gib", 0x1p30}, {0},
    };
    double bytes = quantity(text, UNITS);
    if (!(bytes >= SMALLEST_BYTES && bytes <= LARGEST_BYTES))
        return error_set(error, "give a size from 4K to 1024G, such as 64M");
    *size_bytes = (size_t)bytes;
    return true;
}

bool value_keep(const char *text, KeepLimit *limit, Error *error)
{
    char *unit;
    double number = strtod(text, &unit);
    size_t size_bytes = 0;
    int64_t length_ns = 0;
    if (unit != text && is_word(unit, "m") && !strchr(unit, 'M'))
        return error_set(error, "write %gmin for minutes, or %gM for megabytes", number, number);
    if (!is_word(unit, "") && !value_size(text, &size_bytes, NULL) && !is_word(unit, "m"))
        value_duration(text, NS_PER_S, &length_ns, NULL);
    if (size_bytes >= KEEP_SMALLEST_BYTES)
        limit->size_bytes = size_bytes;
    else if (length_ns >= KEEP_SHORTEST_NS)
        limit->length_ns = length_ns;
    else
        return error_set(error, "give a size from 64K to 1024G, such as 500M, or a time of at "
                                "least 5s, such as 30min, 24h or 7d");
    return true;
}

bool value_integer(const char *text, long *number)
{
    char *rest;
    errno = 0;
    *number = strtol(text, &rest, 10);
    return rest != text && errno == 0 && is_word(rest, "");
}

bool value_choice(const char *text, const char *const *names, size_t count, size_t *index,
                  Error *error)
{
    for (*index = 0; *index < count && names[*index]; ++*index)
        if (is_word(text, names[*index]))
            return true;
    Buffer list = {0};
    for (size_t at = 0; at < *index; at++)
        buffer_format(&list, "%s%s", at == 0 ? "" : at + 1 == *index ? " or " : ", ", names[at]);
    error_set(error, "choose %s", buffer_text(&list));
    vec_done(&list);
    return false;
}
