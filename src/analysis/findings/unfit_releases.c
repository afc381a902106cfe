/* Libraries that schedule tasks, in a release that is not as we assume. */
#include "analysis/findings/finder.h"

void find_unfit_releases(Finder *finder)
{
    for (size_t at = 0; at < finder->window->ends.count; at++) {
        const ProcessEnd *end = &finder->window->ends.items[at];
        if (end->census && *end->census->unfit)
            finder_add(finder,
                       (Finding){.kind = "unfit release",
                                 .severity = SEVERITY_NOTE,
                                 .evidence = EVIDENCE_HEALTH,
                                 .process = segment_process(end->newest)},
                       0, "Cannot read %s.", end->census->unfit);
    }
}
