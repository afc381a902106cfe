/* Finds the files of a series, and puts them on one clock. */
#include "record/series_parts.h"

#include <dirent.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/columns.h"

/* An open file outlasts a recorder that deletes it, but descriptors are few. */
enum { MOST_OPEN_FILES = 256 };

Source *series_open_part(const Series *series, const SeriesPart *part, Error *error)
{
    if (part->input.fd >= 0)
        return input_read(&part->input, series->namer, error);
    Input input;
    if (!input_open(&input, part->path, error))
        return NULL;
    input.size_bytes = MIN(input.size_bytes, part->input.size_bytes);
    Source *source = input_read(&input, series->namer, error);
    close(input.fd);
    return source;
}

static bool add_file(Series *series, const char *path, Error *error)
{
    SeriesPart part = {.path = alloc_string(path)};
    bool is_open = input_open(&part.input, part.path, error);
    Source *source = is_open ? input_read(&part.input, series->namer, error) : NULL;
    struct stat status;
    if (is_open && (!source || (series->parts.count >= MOST_OPEN_FILES &&
                                stat(path, &status) == 0 && S_ISREG(status.st_mode)))) {
        close(part.input.fd);
        part.input.fd = -1;
    }
    if (!source) {
        free(part.path);
        return false;
    }
    part.run = source->run;
    if (part.input.is_ttop)
        ttop_find_extent(source, &part.start_ns, &part.end_ns);
    source->free(source);
    vec_push(&series->parts, part);
    return true;
}

static int has_recording_name(const struct dirent *entry)
{
    return fnmatch("*.ttop", entry->d_name, FNM_PERIOD) == 0 ||
           fnmatch("*.ttop.gz", entry->d_name, FNM_PERIOD) == 0;
}

/* One bad file costs only itself. One that is empty or gone is a recorder's newest or oldest. */
static bool add_folder(Series *series, const char *path, Error *error)
{
    struct dirent **entries;
    int count = scandir(path, &entries, has_recording_name, alphasort);
    if (count < 0)
        return error_from_errno(error, "cannot read %s", path);
    size_t before = series->parts.count;
    for (int at = 0; at < count; at++) {
        char *file = alloc_format("%s%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/",
                                  entries[at]->d_name);
        struct stat status;
        if (stat(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_size)
            add_file(series, file, &series->left_out);
        free(file);
        free(entries[at]);
    }
    free(entries);
    if (series->parts.count > before)
        return true;
    return series->left_out.text[0]
               ? error_set(error, "%s", series->left_out.text)
               : error_set(error, "%.500s is a folder with no .ttop file in it: name a recording",
                           path);
}

static int compare_starts(const void *left, const void *right)
{
    const SeriesPart *a = left;
    const SeriesPart *b = right;
    int order = COMPARE(a->run.start_wall_ns + a->start_ns, b->run.start_wall_ns + b->start_ns);
    return order ? order : strverscmp(a->path, b->path);
}

static bool align_parts(Series *series, Error *error)
{
    vec_sort(&series->parts, compare_starts);
    SeriesPart *parts = series->parts.items;
    series->run = vec_last(&series->parts)->run;
    if (series->parts.count == 1 && !series->run.rolling)
        return true;
    size_t first = 0;
    while (first + 1 < series->parts.count && !parts[first].end_ns) /* it holds no sample */
        first++;
    int64_t origin_ns =
        parts[first].run.start_wall_ns + parts[first].start_ns / NS_PER_S * NS_PER_S;
    series->run.start_wall_ns = origin_ns;
    for (SeriesPart *part = parts; part < parts + series->parts.count; part++) {
        if (!part->input.is_ttop || !part->run.start_wall_ns)
            return error_set(error,
                             "%.500s has no date, as Tachyon's recordings have none, so it cannot "
                             "be joined to others: replay it alone",
                             part->input.name);
        part->shift_ns = (part->run.start_wall_ns - origin_ns) / NS_PER_US * NS_PER_US;
        if (!part->end_ns)
            continue;
        part->start_ns += part->shift_ns;
        part->end_ns += part->shift_ns;
        if (part->end_ns > RECORDED_TIME_LIMIT_NS)
            return error_set(error, "%.300s and %.300s are years apart: replay each alone",
                             parts[first].input.name, part->input.name);
        series->run.subprocesses |= part->run.subprocesses;
        series->run.native |= part->run.native;
        series->run.opcodes |= part->run.opcodes;
    }
    return true;
}

Series *series_open(char *const *paths, size_t count, OpcodeNamer *namer, Error *error)
{
    Series *series = alloc_zeroed(1, sizeof *series);
    series->namer = namer;
    series->symbols = symbols_new(0);
    bool is_fine = true;
    for (size_t at = 0; is_fine && at < count; at++) {
        struct stat status;
        bool is_folder =
            strcmp(paths[at], "-") != 0 && stat(paths[at], &status) == 0 && S_ISDIR(status.st_mode);
        is_fine = (is_folder ? add_folder : add_file)(series, paths[at], error);
    }
    if (is_fine && align_parts(series, error))
        return series;
    series_free(series);
    return NULL;
}

void series_free(Series *series)
{
    if (!series)
        return;
    for (size_t at = 0; at < series->parts.count; at++) {
        if (series->parts.items[at].input.fd >= 0)
            close(series->parts.items[at].input.fd);
        free(series->parts.items[at].path);
    }
    vec_done(&series->parts);
    symbols_free(series->symbols);
    free(series);
}

RunInfo *series_run(Series *series)
{
    return &series->run;
}

uint64_t series_size_bytes(const Series *series)
{
    uint64_t size_bytes = 0;
    for (size_t at = 0; at < series->parts.count; at++)
        size_bytes += series->parts.items[at].input.size_bytes;
    return size_bytes;
}

static void read_to_find_end(const Series *series, SeriesPart *part)
{
    Source *source = series_open_part(series, part, NULL);
    if (!source)
        return;
    for (Segment *segment; (segment = source->next(source)); segment_release(segment))
        part->end_ns = MAX(part->end_ns, segment->end_ns);
    source->free(source);
}

void series_extent(Series *series, int64_t *start_ns, int64_t *end_ns)
{
    *start_ns = *end_ns = 0;
    for (size_t at = 0; at < series->parts.count; at++) {
        SeriesPart *part = &series->parts.items[at];
        if (!part->input.is_ttop && !part->end_ns)
            read_to_find_end(series, part);
        *start_ns = *end_ns ? *start_ns : part->start_ns;
        *end_ns = MAX(*end_ns, part->end_ns);
    }
}

bool series_can_seek(const Series *series)
{
    return series->parts.items[0].input.is_ttop;
}
