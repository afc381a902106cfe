/* Stack totals summed by source file, by line, by instruction and by call from line to line. */
#pragma once

#include "export/html/page.h"
#include "export/sites.h"

/* A stack counts once, however often it passes through the place. */
typedef struct {
    Amount self[CLASS_COUNT], total[CLASS_COUNT];
    int64_t waiting_ns; /* task time, which is in neither of those */
    size_t last_entry;  /* the entry last counted, from 1 */
} Heat;

/* A line of a file; or a synthetic frame, which has neither. */
typedef struct {
    uint32_t file; /* an index into the PageFiles, or NO_INDEX */
    int32_t line;
    FunctionId function; /* that of its heaviest stack: a lambda may share the line */
    int64_t heaviest_ns;
    Heat heat;
} LineTotal;

typedef struct {
    uint32_t caller, callee; /* indexes into `lines` */
    FunctionId caller_function, callee_function;
    Heat heat;
} CallTotal;

typedef struct {
    Heat all;
    VEC(Heat) files;  /* by index in the PageFiles */
    VEC(Heat) frames; /* by FrameId */
    VEC(LineTotal) lines;
    VEC(CallTotal) calls;
} LineTotals;

LineTotals line_totals_of(const StackTotals *totals, const PageFiles *files);
void line_totals_done(LineTotals *tables);
