#include "analysis/findings.h"

#include <string.h>

#include "analysis/findings/finder.h"

int finding_compare(const void *left, const void *right)
{
    const Finding *first = left;
    const Finding *second = right;
    int order = COMPARE(second->severity, first->severity);
    if (!order)
        order = COMPARE(second->score, first->score);
    return order ? order : strcmp(first->sentence, second->sentence);
}

bool finding_is_same(const Finding *left, const Finding *right)
{
    return left->function == right->function && left->line == right->line &&
           left->instance == right->instance && strcmp(left->kind, right->kind) == 0;
}

/* Workers that run the same code have the same faults: the worst case speaks for them all. */
void findings_keep_the_worst(Findings *findings)
{
    vec_sort(&findings->list, finding_compare);
    Finding *list = findings->list.items;
    size_t kept = 0;
    for (size_t at = 0; at < findings->list.count; at++) {
        size_t of_its_kind = 0;
        bool repeats = false;
        for (size_t other = 0; other < kept; other++) {
            of_its_kind += strcmp(list[other].kind, list[at].kind) == 0;
            repeats |= finding_is_same(&list[other], &list[at]);
        }
        if (!repeats && of_its_kind < MOST_OF_A_KIND)
            list[kept++] = list[at];
    }
    findings->list.count = kept;
}

static void finish(void *self)
{
    Findings *findings = self;
    findings->list.count = 0;
    map_clear(&findings->checked);
    const Window *window = &findings->window;
    Finder finder = {.snapshot = window->snapshot,
                     .symbols = window->symbols,
                     .window = window,
                     .findings = findings};
#define X(family) find_##family(&finder);
    FINDING_FAMILIES(X)
#undef X
    finder_done(&finder);
    findings_keep_the_worst(findings);
}

static void clear(void *self)
{
    Findings *findings = self;
    for (size_t at = 0; at < findings->statistics.count; at++) {
        statistic_done(findings->statistics.items[at].key, findings->statistics.items[at].value);
        free(findings->statistics.items[at].value);
    }
    map_done(&findings->statistics);
    map_done(&findings->checked);
    vec_done(&findings->list);
}

const StatisticType FINDINGS_STATISTIC = {
    .size_bytes = sizeof(Findings),
    .narrow = options_for_threads,
    .finish = finish,
    .clear = clear,
};

void findings_update(Findings *findings, const Snapshot *snapshot, const LensOptions *options)
{
    statistic_update(&FINDINGS_STATISTIC, findings, snapshot, options);
}

void findings_done(Findings *findings)
{
    statistic_done(&FINDINGS_STATISTIC, findings);
}

void findings_describe_checks(const Findings *findings, Buffer *out)
{
    size_t count = findings->checked.count;
    buffer_add_text(out,
                    count ? "No findings. Checked: " : "No findings: too few samples to check");
    for (size_t at = 0; at < count; at++)
        buffer_format(out, "%s%s", at ? ", " : "", findings->checked.items[at].key);
    buffer_add_text(out, ".");
}
