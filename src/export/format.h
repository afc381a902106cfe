/* The registry of output formats: it serves the flags, the keys, the help and `replay`. */
#pragma once

#include <stdio.h>

#include "model/lens.h"
#include "model/source.h"

/* Reads a source file as the process ran it. With `*may_differ`, that is in doubt. */
typedef bool SourceReader(void *context, const ProcessInfo *process, const char *file, Buffer *text,
                          bool *may_differ, Error *why_not);

typedef struct {
    Source *source;            /* borrowed; a writer may rewind it for another pass */
    LensOptions lens;          /* with own_symbols set */
    Source *baseline;          /* borrowed; for the differential flame graph */
    const char *baseline_name; /* or NULL */
    SourceReader *read_source;
    void *read_source_context;
    bool uncompressed; /* --compression none */
    const char *sort;  /* --sort; NULL for the default */
    long limit;        /* --limit; 0 for the default, negative for all */
    bool no_summary;
    bool to_terminal; /* set by export_run(): the output is a terminal */
    bool to_stdout;   /* set by export_run() */
    bool empty;       /* set by export_run(): no sample passes the lens. Tell the user */
} Export;

/* Makes an empty, private folder, which takes files but no subfolders, and lends its descriptor; -1
 * on failure. Ctrl-C waits from then on, so call it once, after reading the source. */
typedef int FolderOpener(void *context, Error *error);

typedef struct {
    const char *name;      /* the flag is --NAME */
    const char *stem;      /* the default file is STEM_PID.EXTENSION */
    const char *extension; /* "" for a folder */
    const char *summary;   /* for the help and the menu */
    const char *open_with; /* how to look at the result */
    char key;              /* in the live view; 0 for none */
    bool is_binary;        /* refused on a terminal */
    bool is_gzipped;       /* whatever its name; the writer writes plain bytes */
    bool is_page;          /* --browser opens it */
    bool needs_baseline;
    bool uses_source;       /* so its files are fingerprinted as they are sampled */
    bool ranks_leaves;      /* with --own-code, the user's line must be the leaf */
    bool prints_by_default; /* with no -o it goes to standard output */
    /* One of these two. Errors in writing to `out`, which has no descriptor, are noticed by the
     * caller. */
    bool (*write)(const Export *export, FILE *out, Error *error);
    bool (*write_folder)(const Export *export, FolderOpener *open_folder, void *context,
                         Error *error);
} Format;

/* A format is a file that defines FORMAT_ID, and a line here. The first is the default. */
/* clang-format off */
#define FORMAT_LIST(X) \
    X(PSTATS) \
    X(GECKO) \
    X(PERFETTO) \
    X(BINARY) \
    X(COLLAPSED) \
    X(JSONL) \
    X(PPROF) \
    X(FLAMEGRAPH) \
    X(DIFF_FLAMEGRAPH) \
    X(HEATMAP) \
    /* in the order of the help and the menu */
/* clang-format on */

#define X(id) extern const Format FORMAT_##id;
FORMAT_LIST(X)
#undef X

extern const Format *const FORMATS[];
extern const size_t FORMAT_COUNT;

const Format *format_find(const char *name); /* NULL when there is none */

/* Why an empty export is empty, as a sentence with no full stop. */
const char *export_why_empty(const Export *export);
