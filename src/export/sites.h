/* Stack totals as a flat profile: the samples at and under each place in the code, and who calls
 * whom. Places are spelled as Python's own profilers do: a synthetic frame is at line 0 of the file
 * "~", or of "<task>". */
#pragma once

#include "export/stack_totals.h"

/* What tells one site from another. */
typedef enum { SITES_BY_FUNCTION, SITES_BY_LINE, SITES_BY_SPAN } SiteGrain;

typedef struct {
    SiteGrain grain;
    bool base_names;       /* of files, in place of their paths */
    bool threads, waiting; /* the samples of threads; those of waiting tasks */
} SiteOptions;

typedef struct {
    uint64_t count;
    int64_t weight_ns;
} Amount;

typedef struct {
    const char *file, *function;
    int32_t line, end_line, column, end_column; /* as in a Frame, where the grain keeps them */
    Amount self, total;                         /* recursion counts once */
} Site;

typedef struct {
    uint32_t callee, caller; /* indexes into `sites` */
    uint64_t count;
} SiteCall;

typedef struct {
    Symbols *names; /* owns the sites' strings */
    VEC(Site) sites;
    VEC(SiteCall) calls; /* ordered by callee */
    Amount all;
} Sites;

/* The result does not depend on the totals. Release it with sites_done(). */
Sites sites_of(const StackTotals *totals, SiteOptions options);
void sites_done(Sites *sites);
