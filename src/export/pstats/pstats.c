/* The file that Python's pstats module loads: a dict, in the format of its marshal module. */
#include "export/pstats/table.h"

#include <endian.h>
#include <string.h>

#include "base/clock.h"
#include "export/sites.h"

enum { DIGIT_BITS = 15 };

/* From here on, pstats knows a key that makes it speak of samples rather than calls. Before, it
 * fails on that key, so a file has it only if the profiled Python itself could load it. */
#define PSTATS_KNOWS_SAMPLES 0x030F0000

static void put_sized(FILE *out, char type, uint32_t size)
{
    uint32_t little = htole32(size);
    putc(type, out);
    fwrite(&little, sizeof little, 1, out);
}

static void put_text(FILE *out, const char *text)
{
    put_sized(out, 'u', (uint32_t)strlen(text));
    fputs(text, out);
}

static void put_count(FILE *out, uint64_t count)
{
    uint32_t digit_count = 0;
    for (uint64_t rest = count; rest; rest >>= DIGIT_BITS)
        digit_count++;
    put_sized(out, 'l', digit_count);
    for (; count; count >>= DIGIT_BITS) {
        uint16_t digit = htole16(count & ((1U << DIGIT_BITS) - 1));
        fwrite(&digit, sizeof digit, 1, out);
    }
}

static void put_seconds(FILE *out, int64_t length_ns)
{
    union {
        double seconds;
        uint64_t bits;
    } value = {.seconds = (double)length_ns / NS_PER_S};
    uint64_t little = htole64(value.bits);
    putc('g', out);
    fwrite(&little, sizeof little, 1, out);
}

static void put_key(FILE *out, const Site *site)
{
    put_sized(out, '(', 3);
    put_text(out, site->file);
    put_sized(out, 'i', (uint32_t)site->line);
    put_text(out, site->function);
}

static void put_sites(FILE *out, const Sites *sites)
{
    size_t call = 0;
    for (size_t at = 0; at < sites->sites.count; at++) {
        const Site *site = &sites->sites.items[at];
        put_key(out, site);
        put_sized(out, '(', 5);
        put_count(out, site->self.count);
        put_count(out, site->total.count);
        put_seconds(out, site->self.weight_ns);
        put_seconds(out, site->total.weight_ns);
        putc('{', out);
        for (; call < sites->calls.count && sites->calls.items[call].callee == at; call++) {
            put_key(out, &sites->sites.items[sites->calls.items[call].caller]);
            put_count(out, sites->calls.items[call].count);
        }
        putc('0', out);
    }
}

static void put_file(const StackTotals *totals, FILE *out)
{
    Sites sites =
        sites_of(totals, (SiteOptions){.grain = SITES_BY_LINE, .threads = true, .waiting = true});
    putc('{', out);
    if (!sites.sites.count) /* pstats refuses an empty dictionary */
        vec_push(&sites.sites, (Site){.file = "~", .function = "<no samples>"});
    put_sites(out, &sites);
    if (totals->processes.count && totals->processes.items[0].hexversion >= PSTATS_KNOWS_SAMPLES) {
        put_sized(out, '(', 1);
        put_text(out, "__sampled__");
        putc('T', out);
    }
    putc('0', out);
    sites_done(&sites);
}

static bool write_pstats(const Export *export, FILE *out, Error *error)
{
    (void)error;
    bool is_table = export->to_stdout || export->to_terminal;
    LensOptions options = export->lens;
    options.name_unread = is_table;
    StackTotals totals = stack_totals_read(export->source, &options);
    if (is_table)
        pstats_print_table(export, &totals, out);
    else
        put_file(&totals, out);
    stack_totals_done(&totals);
    return true;
}

const Format FORMAT_PSTATS = {
    .name = "pstats",
    .stem = "pstats",
    .extension = "pstats",
    .summary = "a table of lines; with -o, a file for pstats",
    .open_with = "open it with python3 -m pstats",
    .prints_by_default = true,
    .ranks_leaves = true,
    .write = write_pstats,
};
