/* The user's lines as an outline: each entry point, and beneath it the lines where its time went.
 * A zeroed one is empty. */
#pragma once

#include "analysis/own_times.h"

typedef enum {
    OWN_ROW_ENTRY,   /* an entry point */
    OWN_ROW_OUTSIDE, /* all the time outside the user's code */
    OWN_ROW_LINE,    /* a line with one callee, or outside the user's code a package */
    OWN_ROW_REST,    /* holds the lines that take little of their parent's time */
} OwnRowKind;

typedef struct MAP_KEY {
    uint8_t kind;
    FunctionId entry, function; /* 0 where they do not apply */
    int32_t line;
    uint32_t callee; /* a position in `callees` */
} OwnRowKey;

typedef struct {
    SpentTimes times;
    uint32_t parent; /* a position in `rows`, or NO_INDEX */
    uint32_t child_count;
    bool is_unread; /* its callee could not be read */
} OwnRow;

typedef struct {
    MAP(OwnRowKey, OwnRow) rows;
    SET(const char *) callees; /* "psycopg execute"; "" for none */
} EntryPoints;

/* Without `grouped` there are only lines, each summed over its entry points. */
void entry_points_update(EntryPoints *outline, const OwnTimes *times, bool grouped);
void entry_points_done(EntryPoints *outline);
