/* How the formats spell a process, so that no reader merges two that had one PID: the first is
 * "1234", and the next "1234.2". */
#pragma once

#include "model/sample.h"

typedef struct {
    char text[24];
} PidLabel;

/* A zeroed one is empty. Release it with map_done(). */
typedef MAP(int32_t, uint32_t) PidCounts;

/* Call it once for each process. */
PidLabel pid_label_next(PidCounts *counts, int32_t pid);
