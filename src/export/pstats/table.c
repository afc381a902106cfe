/* The table that --pstats prints. Its columns and headings are those that scripts written for
 * Tachyon look for. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "export/pstats/table.h"
#include "export/sites.h"

enum { DEFAULT_ROWS = 15, SUMMARY_ROWS = 3 };

/* Higher comes first, and equals are ordered by name. */
typedef double Rank(const Site *site);

typedef struct {
    const Export *export;
    FILE *out;
    const char *bold, *plain;
    Buffer text;
} Printer;

static double self_count(const Site *site)
{
    return (double)site->self.count;
}

static double self_time(const Site *site)
{
    return (double)site->self.weight_ns;
}

static double total_count(const Site *site)
{
    return (double)site->total.count;
}

static double total_time(const Site *site)
{
    return (double)site->total.weight_ns;
}

static double indirect_count(const Site *site)
{
    return (double)(site->total.count - site->self.count);
}

static double magnification(const Site *site)
{
    return site->self.count && indirect_count(site) > 0 ? total_count(site) / self_count(site) : 0;
}

const char *const PSTATS_SORTS[] = {"nsamples",  "tottime",        "cumtime", "sample-pct",
                                    "cumul-pct", "nsamples-cumul", "name",    NULL};
static Rank *const RANKS[COUNT_OF(PSTATS_SORTS) - 1] = {
    self_count, self_time, total_time, self_count, total_count, total_count, NULL};

static Rank *rank_named(const char *name)
{
    for (size_t at = 0; name && PSTATS_SORTS[at]; at++)
        if (strcmp(name, PSTATS_SORTS[at]) == 0)
            return RANKS[at];
    return RANKS[0];
}

static int compare_sites(const void *left_item, const void *right_item, void *context)
{
    const Site *left = left_item;
    const Site *right = right_item;
    Rank *rank = *(Rank **)context;
    int order = rank ? COMPARE(rank(right), rank(left)) : 0;
    if (!order && rank)
        order = COMPARE(right->total.count, left->total.count);
    if (!order)
        order = strcmp(left->file, right->file);
    if (!order)
        order = COMPARE(left->line, right->line);
    return order ? order : strcmp(left->function, right->function);
}

static void sort_sites(Sites *sites, Rank *rank)
{
    if (sites->sites.count)
        qsort_r(sites->sites.items, sites->sites.count, sizeof(Site), compare_sites, &rank);
}

static double percent(const Sites *sites, Amount amount)
{
    return 100 * (double)amount.count / (double)sites->all.count;
}

static void print_heading(const Printer *printer, const char *before, const char *heading)
{
    fprintf(printer->out, "%s%s%s:%s\n", before, printer->bold, heading, printer->plain);
}

static void print_place(Printer *printer, const Site *site, bool with_line)
{
    printer->text.count = 0;
    text_add_printable(&printer->text, site->file, "");
    vec_push(&printer->text, ':');
    if (with_line)
        buffer_format(&printer->text, "%" PRId32, site->line);
    vec_push(&printer->text, '(');
    text_add_printable(&printer->text, site->function, "");
    fprintf(printer->out, "%s)\n", buffer_text(&printer->text));
}

typedef struct {
    const char *name;
    double length_ns;
} Unit;

static Unit unit_for(const Sites *sites, size_t row_count, Rank *time_of)
{
    double longest_ns = 0;
    for (size_t at = 0; at < row_count; at++)
        longest_ns = MAX(longest_ns, time_of(&sites->sites.items[at]));
    return longest_ns >= NS_PER_S    ? (Unit){"s", NS_PER_S}
           : longest_ns >= NS_PER_MS ? (Unit){"ms", NS_PER_MS}
                                     : (Unit){"us", NS_PER_US};
}

static void print_rows(Printer *printer, Sites *sites)
{
    long limit = printer->export->limit ? printer->export->limit : DEFAULT_ROWS;
    size_t row_count = limit < 0 ? sites->sites.count : MIN((size_t)limit, sites->sites.count);
    sort_sites(sites, rank_named(printer->export->sort));
    Unit self = unit_for(sites, row_count, self_time);
    Unit total = unit_for(sites, row_count, total_time);
    fprintf(printer->out, "%s%15s  %8s  %*s (%s)  %8s  %*s (%s)  filename:lineno(function)%s\n",
            printer->bold, "nsamples", "sample%", 9 - (int)strlen(self.name), "tottime", self.name,
            "cumul%", 9 - (int)strlen(total.name), "cumtime", total.name, printer->plain);
    for (size_t at = 0; at < row_count; at++) {
        const Site *site = &sites->sites.items[at];
        char counts[48];
        snprintf(counts, sizeof counts, "%" PRIu64 "/%" PRIu64, site->self.count,
                 site->total.count);
        fprintf(printer->out, "%15s  %8.1f  %12.3f  %8.1f  %12.3f  ", counts,
                percent(sites, site->self), self_time(site) / self.length_ns,
                percent(sites, site->total), total_time(site) / total.length_ns);
        print_place(printer, site, true);
    }
}

/* Returns whether there was anything to print. */
static bool print_table(Printer *printer, const StackTotals *totals, bool waiting,
                        const char *before)
{
    Sites sites = sites_of(totals, (SiteOptions){.grain = SITES_BY_LINE,
                                                 .base_names = true,
                                                 .threads = !waiting,
                                                 .waiting = waiting});
    bool any = sites.all.count;
    if (any) {
        print_heading(printer, before,
                      waiting ? "Waiting Tasks (task time, not part of the above)"
                              : "Profile Stats");
        print_rows(printer, &sites);
    }
    sites_done(&sites);
    return any;
}

static void print_legend(const Printer *printer)
{
    print_heading(printer, "\n", "Legend");
    fputs("  nsamples: samples at the line itself / with the line anywhere on the stack\n"
          "  sample%, tottime: the share of samples, and the time, at the line itself\n"
          "  cumul%, cumtime: the same, with all that the line calls\n",
          printer->out);
}

static void print_hot_spot(const Printer *printer, const Sites *sites, const Site *site)
{
    fprintf(printer->out,
            "  %.1f%% of samples, %.3f direct/cumulative ratio: ", percent(sites, site->self),
            self_count(site) / total_count(site));
}

static void print_caller(const Printer *printer, const Sites *sites, const Site *site)
{
    fprintf(printer->out,
            "  %.0f samples in its callees, on the stack in %.1f%%: ", indirect_count(site),
            percent(sites, site->total));
}

static void print_magnifier(const Printer *printer, const Sites *sites, const Site *site)
{
    (void)sites;
    fprintf(printer->out, "  %.1fx, %.0f samples in its callees for %" PRIu64 " of its own: ",
            magnification(site), indirect_count(site), site->self.count);
}

static const struct {
    const char *heading;
    Rank *rank;
    void (*print)(const Printer *printer, const Sites *sites, const Site *site);
} SUMMARIES[] = {
    {"Hot Spots (most samples of their own)", self_count, print_hot_spot},
    {"Indirect Calls (most samples in their callees)", indirect_count, print_caller},
    {"Call Magnification (most in their callees for each of their own)", magnification,
     print_magnifier},
};

static void print_summary(Printer *printer, const StackTotals *totals)
{
    Sites sites = sites_of(
        totals, (SiteOptions){.grain = SITES_BY_FUNCTION, .base_names = true, .threads = true});
    if (sites.all.count)
        print_heading(printer, "\n", "Summary of Interesting Functions");
    for (size_t kind = 0; kind < COUNT_OF(SUMMARIES); kind++) {
        sort_sites(&sites, SUMMARIES[kind].rank);
        for (size_t at = 0; at < MIN(SUMMARY_ROWS, sites.sites.count); at++) {
            const Site *site = &sites.sites.items[at];
            if (SUMMARIES[kind].rank(site) <= 0)
                break;
            if (at == 0)
                print_heading(printer, "\n", SUMMARIES[kind].heading);
            SUMMARIES[kind].print(printer, &sites, site);
            print_place(printer, site, false);
        }
    }
    sites_done(&sites);
}

void pstats_print_table(const Export *export, const StackTotals *totals, FILE *out)
{
    if (!totals->entries.count) {
        if (!export->to_terminal) /* where the caller's own message shows */
            fprintf(out, "%s.\n", export_why_empty(export));
        return;
    }
    const char *no_color = getenv("NO_COLOR");
    bool styled = export->to_terminal && !(no_color && *no_color);
    Printer printer = {export, out, styled ? "\033[1m" : "", styled ? "\033[m" : "", {0}};
    bool any = print_table(&printer, totals, false, "");
    if (export->lens.async == ASYNC_ALL)
        print_table(&printer, totals, true, any ? "\n" : "");
    print_legend(&printer);
    if (!export->no_summary)
        print_summary(&printer, totals);
    vec_done(&printer.text);
}
