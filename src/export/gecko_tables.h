/* The tables that all threads of a Firefox Profiler file share: strings, sources, functions,
 * frames and stacks. */
#pragma once

#include "export/timeline.h"

/* There is a category for each Activity, numbered alike, and then these. */
enum {
    CATEGORY_OTHER = ACTIVITY_COUNT,
    CATEGORY_TASK,
    CATEGORY_EXCEPTION,
    CATEGORY_STALL,
    CATEGORY_COUNT
};

enum { GECKO_NO_STACK = -1 };

typedef struct {
    uint32_t first, second;
} GeckoRow;

typedef struct {
    VEC(GeckoRow) rows;
    Map numbers;
} GeckoTable;

/* Zeroed but for `timeline`, it is empty. */
typedef struct {
    const Timeline *timeline;
    GeckoTable frames; /* a FrameId and a category */
    GeckoTable stacks; /* one more than the parent's row, and a row of `frames` */
    GeckoTable files;  /* a StringId and 0 */
    VEC(const TimelineProcess *) file_owners;
    Map known_stacks;
    FrameList unwound;
} GeckoTables;

void gecko_tables_done(GeckoTables *tables);

/* The row for a stack of `process` less its `skipped` outermost frames, or GECKO_NO_STACK. The
 * viewer colours a sample by its leaf, so each activity has leaves of its own. */
int64_t gecko_tables_stack(GeckoTables *tables, const TimelineProcess *process, StackId stack,
                           uint32_t skipped, Activity activity);

/* Adds the object "shared". Its first strings are the names of the spans, in their order. */
void gecko_tables_add_shared(const GeckoTables *tables, Buffer *json);
void gecko_tables_add_categories(Buffer *json);
