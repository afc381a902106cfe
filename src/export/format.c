#include "export/format.h"

#include <string.h>

#define X(id) &FORMAT_##id,
const Format *const FORMATS[] = {FORMAT_LIST(X)};
#undef X

const size_t FORMAT_COUNT = COUNT_OF(FORMATS);

const Format *format_find(const char *name)
{
    for (size_t at = 0; at < FORMAT_COUNT; at++)
        if (strcmp(FORMATS[at]->name, name) == 0)
            return FORMATS[at];
    return NULL;
}

const char *export_why_empty(const Export *export)
{
    static const char *const REASONS[MODE_COUNT] = {
        [MODE_WALL] = "No samples were collected: no thread was seen in Python code",
        [MODE_CPU] = "No samples were collected: no thread was seen on a CPU (try --mode wall)",
        [MODE_GIL] = "No samples were collected: no thread was seen with the GIL (try --mode wall)",
        [MODE_EXCEPTION] =
            "No samples were collected: no thread was seen in an exception (try --mode wall)",
    };
    if (export->lens.no_idle && export->lens.mode == MODE_WALL)
        return "No samples were collected: no thread was seen at work (try without --no-idle)";
    return REASONS[export->lens.mode];
}
