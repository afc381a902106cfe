/* The inside of a Series. */
#pragma once

#include "record/readers.h"
#include "record/series.h"

/* One file. */
typedef struct {
    char *path;
    Input input; /* its descriptor is owned, or -1 where it is opened anew for each reading */
    RunInfo run;
    int64_t shift_ns;         /* added to its times */
    int64_t start_ns, end_ns; /* once shifted; for Tachyon's, unknown until asked for */
} SeriesPart;

struct Series {
    VEC(SeriesPart) parts; /* by their start */
    RunInfo run;
    OpcodeNamer *namer;
    Symbols *symbols; /* empty: for a source that has yet to open a part */
    Error left_out;   /* why a file of a folder is not among the parts; or "" */
};

/* NULL when the file has gone since. */
Source *series_open_part(const Series *series, const SeriesPart *part, Error *error);
