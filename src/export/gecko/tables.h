/* The tables that all threads of a Firefox Profiler file share: strings, sources, functions,
 * frames and stacks. A row is written when it is first met. */
#pragma once

#include "export/gecko/columns.h"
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

typedef struct MAP_KEY {
    FrameId frame;
    uint32_t category;
} GeckoFrame;

typedef struct MAP_KEY {
    int32_t parent; /* a row, or GECKO_NO_STACK */
    uint32_t frame; /* a row of `frames` */
} GeckoStack;

typedef struct MAP_KEY {
    StackId stack;
    uint32_t skipped;
    Activity activity;
} GeckoLeaf;

typedef enum {
    SHARED_STRINGS,
    SOURCE_NAME,
    FUNCTION_NAME,
    FUNCTION_IS_JS,
    FUNCTION_SOURCE,
    FUNCTION_LINE,
    FRAME_FUNCTION,
    FRAME_LINE,
    FRAME_COLUMN,
    FRAME_CATEGORY,
    STACK_FRAME,
    STACK_PREFIX_OFFSET,
    SHARED_COLUMN_COUNT
} SharedColumn;

typedef MAP(const char *, uint32_t) RowsByText;

/* The viewer never merges two rows of sources or of functions. So these are remembered by their
 * text, for as long as each of the timeline's symbol tables has them. */
typedef struct {
    RowsByText recent, older;
    uint32_t length;
} NamedRows;

typedef struct {
    uint32_t row;
    char *path;                     /* owned */
    const TimelineProcess *process; /* one that ran it */
} GeckoSource;

typedef struct {
    const Timeline *timeline;
    ColumnWriter *writer;
    Stream columns[SHARED_COLUMN_COUNT];
    uint32_t string_count;
    NamedRows sources, functions;
    VEC(GeckoSource) readable;

    /* Of the timeline's present symbols. Their rows follow the earlier ones. */
    SET(GeckoFrame) frames;
    SET(GeckoStack) stacks;
    uint32_t earlier_frames, earlier_stacks;
    MAP(GeckoLeaf, int32_t) known_stacks;

    FrameList unwound;
    Buffer scratch;
} GeckoTables;

void gecko_tables_init(GeckoTables *tables, const Timeline *timeline, ColumnWriter *writer);
void gecko_tables_forget_ids(GeckoTables *tables);
void gecko_tables_done(GeckoTables *tables);

/* The row for a stack of `process` less its `skipped` outermost frames, or GECKO_NO_STACK. The
 * viewer colours a sample by its leaf, so each activity has leaves of its own. */
int64_t gecko_tables_stack(GeckoTables *tables, const TimelineProcess *process, StackId stack,
                           uint32_t skipped, Activity activity);

/* Adds the object "shared". Its first strings are the names of the spans, in their order. */
void gecko_tables_write_shared(GeckoTables *tables);
void gecko_tables_add_categories(Buffer *json);
