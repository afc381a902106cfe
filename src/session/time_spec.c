#include "session/time_spec.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

#define LONGEST_NS 1e17
#define LAST_SECOND INT64_C(4000000000) /* in 2096 */
enum { DAY_S = 24 * 3600 };

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* Numbers with units, as in 1h30m. One alone may have none, and is then seconds. */
static bool parse_length(const char *text, int64_t *length_ns)
{
    static const struct {
        const char *name;
        double ns;
    } UNITS[] = {{"us", 1e3}, {"ms", 1e6},   {"s", 1e9},    {"min", 60e9},
                 {"m", 60e9}, {"h", 3600e9}, {"d", 86400e9}};
    double total_ns = 0;
    int count = 0;
    for (char *rest; isdigit((unsigned char)*text) || *text == '.'; count++) {
        double number = strtod(text, &rest);
        if (rest == text)
            return false;
        text = skip_blanks(rest);
        size_t at = 0;
        while (at < COUNT_OF(UNITS) &&
               strncasecmp(text, UNITS[at].name, strlen(UNITS[at].name)) != 0)
            at++;
        if (at == COUNT_OF(UNITS) && (count || *text))
            return false;
        total_ns += number * (at < COUNT_OF(UNITS) ? UNITS[at].ns : 1e9);
        text = skip_blanks(text + (at < COUNT_OF(UNITS) ? strlen(UNITS[at].name) : 0));
    }
    if (!count || *text || total_ns > LONGEST_NS)
        return false;
    *length_ns = llround(total_ns / NS_PER_US) * NS_PER_US;
    return true;
}

static bool parse_clock(const char *text, TimeSpec *spec)
{
    text = strptime(text, "%H:%M", &spec->parts);
    if (text && *text == ':' && isdigit((unsigned char)text[1])) {
        char *rest;
        double seconds = strtod(text + 1, &rest);
        if (seconds >= 61)
            return false;
        spec->offset_ns = llround(seconds * 1e6) * NS_PER_US;
        text = rest;
    }
    if (!text)
        return false;
    text = skip_blanks(text);
    spec->has_zone = *text;
    if (spec->has_zone)
        text = strncasecmp(text, "UTC", 3) == 0 ? text + 3 : strptime(text, "%z", &spec->parts);
    return text && !*skip_blanks(text);
}

static bool parse_date(const char *text, TimeSpec *spec)
{
    text = strptime(text, "%Y-%m-%d", &spec->parts);
    if (!text || (*skip_blanks(text) && !parse_clock(skip_blanks(text + (*text == 'T')), spec)))
        return false;
    struct tm real = spec->parts;
    time_t seconds = timegm(&real);
    return real.tm_mday == spec->parts.tm_mday && seconds >= 0 && seconds < LAST_SECOND;
}

bool time_spec_parse(const char *text, TimeSpec *spec, Error *error)
{
    const char *start = skip_blanks(text);
    size_t digits = strspn(start, "0123456789");
    *spec = (TimeSpec){.text = text};
    spec->kind = *start == '-'          ? TIME_FROM_END
                 : start[digits] == '-' ? TIME_DATED
                 : start[digits] == ':' ? TIME_OF_DAY
                                        : TIME_FROM_START;
    bool is_right = spec->kind == TIME_DATED ? parse_date(start, spec)
                    : spec->kind == TIME_OF_DAY
                        ? parse_clock(start, spec)
                        : parse_length(start + (*start == '-' || *start == '+'), &spec->offset_ns);
    return is_right ||
           error_set(error, "give a time from the start (15s, 1h30m) or the end (-5m), a time of "
                            "day (03:12, 03:12:05), or a date and time (2026-12-29T03:12)");
}

/* The spec's clock time on that day, as a time in the run. */
static int64_t on_day(const TimeSpec *spec, struct tm day, const RunExtent *extent)
{
    day.tm_hour = spec->parts.tm_hour;
    day.tm_min = spec->parts.tm_min;
    day.tm_sec = 0;
    day.tm_isdst = -1;
    int64_t seconds = spec->has_zone ? timegm(&day) - spec->parts.tm_gmtoff : mktime(&day);
    return seconds * NS_PER_S + spec->offset_ns - extent->start_wall_ns;
}

static struct tm local_time(const RunExtent *extent, int64_t time_ns)
{
    struct tm parts;
    localtime_r(&(time_t){(extent->start_wall_ns + time_ns) / NS_PER_S}, &parts);
    return parts;
}

static int64_t resolve_time_of_day(const TimeSpec *spec, const RunExtent *extent, int64_t after_ns)
{
    int64_t until_ns = after_ns >= 0 ? after_ns : extent->end_ns;
    struct tm day = local_time(extent, until_ns + 2 * NS_PER_S * DAY_S);
    int64_t later_ns = on_day(spec, day, extent);
    int64_t time_ns = later_ns;
    for (; time_ns > until_ns; time_ns = on_day(spec, day, extent)) {
        later_ns = time_ns;
        day.tm_mday--;
    }
    return after_ns >= 0 || extent->start_ns - time_ns > later_ns - until_ns ? later_ns : time_ns;
}

bool time_spec_resolve(const TimeSpec *spec, const RunExtent *extent, int64_t after_ns,
                       int64_t *time_ns, Error *error)
{
    if (spec->kind == TIME_FROM_START) /* a run's first tick comes a little after its time 0 */
        *time_ns = (extent->start_ns < NS_PER_S ? 0 : extent->start_ns) + spec->offset_ns;
    else if (spec->kind == TIME_FROM_END)
        *time_ns = extent->end_ns - spec->offset_ns;
    else if (!extent->start_wall_ns)
        return error_set(error,
                         "this recording has no date: give a time from its start, such as 15s");
    else if (spec->kind == TIME_DATED)
        *time_ns = on_day(spec, spec->parts, extent);
    else
        *time_ns = resolve_time_of_day(spec, extent, after_ns);
    return true;
}

ExtentText extent_text(const RunExtent *extent)
{
    ExtentText result = {""};
    Figure length = text_duration(extent->end_ns - extent->start_ns);
    if (!extent->start_wall_ns) {
        snprintf(result.text, sizeof result.text, "%s", length.text);
        return result;
    }
    struct tm start = local_time(extent, extent->start_ns);
    struct tm end = local_time(extent, extent->end_ns);
    size_t used = strftime(result.text, sizeof result.text, "%F %T to ", &start);
    used += start.tm_yday == end.tm_yday && start.tm_year == end.tm_year
                ? strftime(result.text + used, sizeof result.text - used, "%T", &end)
                : strftime(result.text + used, sizeof result.text - used, "%F %T", &end);
    snprintf(result.text + used, sizeof result.text - used, " (%s)", length.text);
    return result;
}
