/* How a process ended. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    bool exited; /* and did not just run another program, or outlive the sampling */
    bool has_status;
    uint16_t status; /* as wait() gives it */
} ProcessExit;
