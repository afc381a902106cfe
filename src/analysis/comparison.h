/* The window against the rest of the history, by the function or line at which the time was spent.
 */
#pragma once

#include "analysis/statistic.h"
#include "base/map.h"

typedef struct {
    uint64_t key; /* stable */
    FunctionId function;
    int32_t line;        /* its busiest in the window */
    double inside, rest; /* threads that were there, on average */
} ComparedRow;

typedef struct {
    Window window;          /* the whole history */
    const Symbols *symbols; /* of the rows */
    VEC(ComparedRow) rows;  /* in no order */
    int64_t inside_ns, rest_ns;

    MAP(FrameId, int64_t) all_ns;
} Comparison;

extern const StatisticType COMPARISON_STATISTIC;
