/* JSON Lines, in Tachyon's schema: the samples at and under each frame. */
#include <cJSON.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/map.h"
#include "export/format.h"
#include "export/sites.h"

enum { ITEMS_PER_RECORD = 256 };

typedef struct {
    FILE *out;
    char run_id[33];
    Sites sites;
    SET(const char *) strings;
    int64_t interval_ns;
    bool out_of_memory;
} Records;

static uint64_t string_id(Records *records, const char *text)
{
    return map_number(&records->strings, text);
}

/* Made from the run rather than at random, so that a replay gives the same bytes. */
static void make_run_id(Records *records, const RunInfo *run, const StackTotals *totals)
{
    uint64_t high = hash_word(hash_word(0, (uint64_t)run->start_wall_ns), (uint32_t)run->pid);
    high = hash_word(hash_word(high, (uint64_t)totals->start_ns), (uint64_t)totals->end_ns);
    uint64_t low = hash_word(high, records->sites.all.count);
    snprintf(records->run_id, sizeof records->run_id, "%016" PRIx64 "%016" PRIx64, high, low);
}

static void begin_record(const Records *records, const char *type)
{
    fprintf(records->out, "{\"type\":\"%s\",\"v\":0,\"run_id\":\"%s\",", type, records->run_id);
}

static void put_string(Records *records, size_t id)
{
    cJSON *string = cJSON_CreateStringReference(records->strings.items[id].key);
    char *quoted = cJSON_PrintUnformatted(string);
    if (quoted)
        fprintf(records->out, "{\"str_id\":%zu,\"value\":%s}", id, quoted);
    else
        records->out_of_memory = true;
    cJSON_free(quoted);
    cJSON_Delete(string);
}

static void put_frame(Records *records, size_t id)
{
    const Site *site = &records->sites.sites.items[id];
    fprintf(records->out,
            "{\"frame_id\":%zu,\"path_str_id\":%" PRIu64 ",\"func_str_id\":%" PRIu64
            ",\"line\":%" PRId32,
            id, string_id(records, site->file), string_id(records, site->function), site->line);
    if (site->end_line > 0)
        fprintf(records->out, ",\"end_line\":%" PRId32, site->end_line);
    if (site->column != NO_COLUMN)
        fprintf(records->out, ",\"col\":%" PRId32, site->column);
    if (site->end_column != NO_COLUMN)
        fprintf(records->out, ",\"end_col\":%" PRId32, site->end_column);
    putc('}', records->out);
}

static void put_counts(Records *records, size_t id)
{
    const Site *site = &records->sites.sites.items[id];
    fprintf(records->out, "{\"frame_id\":%zu,\"self\":%" PRIu64 ",\"cumulative\":%" PRIu64 "}", id,
            site->self.count, site->total.count);
}

/* `members` is the JSON text between a record's common members and its list. */
static void put_list(Records *records, const char *type, const char *members, size_t count,
                     void (*put_item)(Records *, size_t))
{
    for (size_t first = 0; first < count; first += ITEMS_PER_RECORD) {
        begin_record(records, type);
        fputs(members, records->out);
        for (size_t id = first; id < MIN(count, first + ITEMS_PER_RECORD); id++) {
            putc(id == first ? '[' : ',', records->out);
            put_item(records, id);
        }
        fputs("]}\n", records->out);
    }
}

static void put_records(Records *records, const Export *export)
{
    const Sites *sites = &records->sites;
    for (size_t at = 0; at < sites->sites.count; at++) {
        string_id(records, sites->sites.items[at].function);
        string_id(records, sites->sites.items[at].file);
    }
    begin_record(records, "meta");
    fprintf(records->out, "\"sample_interval_usec\":%" PRId64 ",\"mode\":\"%s\"}\n",
            records->interval_ns / NS_PER_US, MODE_NAMES[export->lens.mode]);
    put_list(records, "string_table", "\"strings\":", records->strings.count, put_string);
    put_list(records, "frame_table", "\"frames\":", sites->sites.count, put_frame);
    char *members = alloc_format("\"kind\":\"frame\",\"scope\":\"final\",\"samples_total\":%" PRIu64
                                 ",\"entries\":",
                                 sites->all.count);
    put_list(records, "agg", members, sites->sites.count, put_counts);
    free(members);
    begin_record(records, "end");
    fprintf(records->out, "\"samples_total\":%" PRIu64 "}\n", sites->all.count);
}

static bool write_jsonl(const Export *export, FILE *out, Error *error)
{
    StackTotals totals = stack_totals_read(export->source, &export->lens);
    SiteOptions options = {.grain = SITES_BY_SPAN, .threads = true, .waiting = true};
    Records records = {
        .out = out, .sites = sites_of(&totals, options), .interval_ns = totals.interval_ns};
    make_run_id(&records, &export->source->run, &totals);
    stack_totals_done(&totals);
    put_records(&records, export);
    sites_done(&records.sites);
    map_done(&records.strings);
    return !records.out_of_memory ||
           error_set(error, "out of memory while writing JSON: raise the limit (ulimit -v)");
}

const Format FORMAT_JSONL = {
    .name = "jsonl",
    .stem = "jsonl",
    .extension = "jsonl",
    .summary = "JSON lines: the samples of each frame",
    .open_with = "read it with jq",
    .ranks_leaves = true,
    .write = write_jsonl,
};
