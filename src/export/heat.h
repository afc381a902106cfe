/* A tally summed by source file, by line, by instruction and by call from line to line. */
#pragma once

#include "export/page.h"
#include "export/sites.h"

/* A stack counts once, however often it passes through the place. */
typedef struct {
    Amount self, total;
    int64_t waiting_ns; /* task time, which is in neither of those */
    size_t last_entry;  /* one more than the index of the entry last counted */
} Heat;

/* A line of a file; or a synthetic frame, which has neither. */
typedef struct {
    uint32_t file; /* an index into the PageFiles, or NO_INDEX */
    int32_t line;
    FunctionId function; /* the first met there */
    Heat heat;
} HeatLine;

typedef struct {
    uint32_t caller, callee; /* indexes into `lines` */
    Heat heat;
} HeatCall;

typedef struct {
    Heat all;
    VEC(Heat) files;  /* by index in the PageFiles */
    VEC(Heat) frames; /* by FrameId */
    VEC(HeatLine) lines;
    VEC(HeatCall) calls;
} HeatTables;

HeatTables heat_sum(const Tally *tally, const PageFiles *files);
void heat_done(HeatTables *tables);
