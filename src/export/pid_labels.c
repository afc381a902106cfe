#include "export/pid_labels.h"

#include <inttypes.h>
#include <stdio.h>

PidLabel pid_label_next(PidCounts *counts, int32_t pid)
{
    PidLabel label;
    uint32_t count = ++*map_slot(counts, pid);
    if (count == 1)
        snprintf(label.text, sizeof label.text, "%" PRId32, pid);
    else
        snprintf(label.text, sizeof label.text, "%" PRId32 ".%" PRIu32, pid, count);
    return label;
}
