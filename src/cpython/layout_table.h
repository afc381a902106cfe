/* The built-in values of every member of Layout, for every build that we read. */
#pragma once

#include "cpython/layout.h"

enum {
    OLDEST_MINOR = 9,
    NEWEST_MINOR = 15,
    PUBLISHING_MINOR = 13, /* the first with _Py_DebugOffsets, and with a free-threaded build */
    PUBLISHING_COUNT = NEWEST_MINOR - PUBLISHING_MINOR + 1,
    BUILD_COUNT = NEWEST_MINOR - OLDEST_MINOR + 1 + PUBLISHING_COUNT,
};

typedef struct {
    const char *name;
    size_t member;                   /* its place in Layout */
    int16_t values[BUILD_COUNT];     /* by minor version, then the free-threaded builds */
    uint8_t words[PUBLISHING_COUNT]; /* its word in _Py_DebugOffsets; 0 when it is not published */
} LayoutRow;

extern const LayoutRow LAYOUT_ROWS[];
extern const size_t LAYOUT_ROW_COUNT;

/* The word that gives the collector's place in the interpreter. The published `gc_` members count
 * from there. */
extern const uint8_t LAYOUT_GC_WORDS[PUBLISHING_COUNT];
