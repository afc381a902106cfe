/* Self and total time by function or by line. Recursion counts once, so no share of the
 * profile's total passes 100%. A zeroed table is empty. */
#pragma once

#include "analysis/profile.h"
#include "base/map.h"

typedef enum { TREND_FALLING = -1, TREND_STEADY, TREND_RISING } Trend;

typedef struct {
    uint64_t key; /* stable */
    FunctionId function;
    int32_t line;   /* NO_LINE when by function */
    bool is_unread; /* it stands for the calls from that line that could not be read */
    TimeSum self, total;
    StringId callee; /* the C function that has most of its self time, if one has; or 0 */
    Trend trend; /* its self share in the window's last seconds against the rest, beyond chance */
} FunctionRow;

typedef struct FunctionSums FunctionSums;

typedef struct {
    VEC(FunctionRow) rows; /* those with samples, in no order; the caller may reorder them */
    FunctionSums *sums;
} FunctionTable;

/* Costs only what changed, when it follows every update of one profile. */
void functions_update(FunctionTable *table, const Profile *profile, bool by_line);
void functions_done(FunctionTable *table);
