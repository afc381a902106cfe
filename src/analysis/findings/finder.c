#include "analysis/findings/finder.h"

#include <stdarg.h>
#include <stdio.h>

void *finder_get(Finder *finder, const StatisticType *type)
{
    void **statistic = map_slot(&finder->findings->statistics, type);
    if (!*statistic)
        *statistic = alloc_zeroed(1, type->size_bytes);
    if (map_add(&finder->updated, type))
        statistic_update(type, *statistic, finder->snapshot, &finder->window->options);
    return *statistic;
}

void finder_checked(Finder *finder, const char *what)
{
    map_add(&finder->findings->checked, what);
}

void finder_add(Finder *finder, Finding finding, FrameId blamed, const char *format, ...)
{
    const Symbols *symbols = finder->symbols;
    finding.file = "";
    if (blamed) {
        const Frame *frame = symbols_frame(symbols, blamed);
        finding.file = symbols_string(symbols, symbols_function(symbols, frame->function)->file);
        finding.line = frame->line;
        finding.function = finding.function ? finding.function : frame->function;
    } else if (finding.evidence == EVIDENCE_SOURCE) {
        finding.evidence = EVIDENCE_THREADS;
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding.sentence, sizeof finding.sentence, format, arguments);
    va_end(arguments);
    vec_push(&finder->findings->list, finding);
}

Phrase finder_place(const Finder *finder, FrameId frame)
{
    return phrase_of_frame(finder->symbols, frame);
}

/* A statistic that no family asked for this time must not keep its segments alive. */
void finder_done(Finder *finder)
{
    const Findings *findings = finder->findings;
    for (size_t at = 0; at < findings->statistics.count; at++)
        if (!map_find(&finder->updated, findings->statistics.items[at].key))
            statistic_done(findings->statistics.items[at].key,
                           findings->statistics.items[at].value);
    map_done(&finder->updated);
}
