/* What a chunk of a .ttop holds. Like values are kept together in columns, where they compress
 * far better than in rows. Only the end of the list may grow: FORMAT documents it. */
#pragma once

#include "base/clock.h"

typedef enum {
    COLUMN_RUN_INFO, /* in every chunk, so that any one can be read alone */
    COLUMN_HEAD,     /* the members that there is one of, and every count */
    COLUMN_STRINGS,
    COLUMN_FUNCTIONS,
    COLUMN_FRAMES,
    COLUMN_STACK_PARENTS,
    COLUMN_STACK_FRAMES,
    COLUMN_THREADS,
    COLUMN_NAMES, /* of threads and tasks */
    COLUMN_TASK_IDS,
    COLUMN_EVENTS,
    COLUMN_GAP_LOW_BYTES, /* jitter: all but incompressible */
    COLUMN_GAP_HIGH_BITS,
    COLUMN_WEIGHTS,
    COLUMN_RUN_THREADS,
    COLUMN_RUN_GAPS,
    COLUMN_RUN_LENGTHS,
    COLUMN_RUN_STACKS,
    COLUMN_RUN_STATES,
    COLUMN_RUN_TASKS,
    COLUMN_CENSUS_TASKS,
    COLUMN_CENSUS_SIGHTINGS,
    COLUMN_AWAITS,
    /* Format 1 ends here. In the columns below, zero bytes at the end are left out. */
    COLUMN_FIRST_SPARSE,
    COLUMN_MODULES = COLUMN_FIRST_SPARSE,
    COLUMN_FUNCTION_MODULES,
    COLUMN_FRAME_OFFSETS,
    COLUMN_WAITS,
    COLUMN_RUN_WAITS,
    COLUMN_TASK_WAITS,
    COLUMN_TASK_RUNTIMES,
    COLUMN_GAUGES,
    COLUMN_INVENTORIES,
    COLUMN_EXIT,
    COLUMN_FILES_OFFSET,
    COLUMN_FRAME_CALLEES,
    COLUMN_TASK_SPAWNERS, /* for each task of a census: 0, or the position of its spawner from 1 */
    COLUMN_TASK_CALLERS,
    COLUMN_UNFIT_RELEASES,
    COLUMN_COUNT
} Column;

/* Begins each row of a table in a sparse column, so that no row is all zeros. */
enum { ROW_BEGINS = 1 };

enum {
    RUN_HIDES_GC = 1 << 0,
    RUN_MAIN_THREAD = 1 << 1,
    RUN_SUBPROCESSES = 1 << 2,
    RUN_OPCODES = 1 << 3,
    RUN_NATIVE = 1 << 4,
    RUN_ROLLING = 1 << 5,
};

/* A census may be large, so one that an earlier chunk holds is not written again. */
typedef enum { EARLIER_NONE, EARLIER_INCLUDED, EARLIER_AS_BEFORE } EarlierCensus;

enum {
    /* In one chunk, of each: strings, functions, frames, stacks, ticks, threads, running tasks,
     * runs, events and censuses; and over all its censuses, of tasks and of awaits. */
    CHUNK_ITEM_LIMIT = 1 << 22,
    CHUNK_SAMPLE_LIMIT = 1 << 28,
    RECORDED_DEPTH_LIMIT = UINT16_MAX,
};

/* A segment is written when its second is over, so they are in time order to within this. It also
 * spans the gap between two censuses. */
#define CHUNK_DISORDER_NS (6 * NS_PER_S)

/* These keep every sum of times and weights that a consumer makes within 64 bits. */
#define RECORDED_TIME_LIMIT_NS (INT64_C(1) << 56)   /* over two years */
#define RECORDED_WEIGHT_LIMIT_NS (INT64_C(1) << 62) /* of all of a file's samples */
#define RECORDED_WALL_LIMIT_NS (INT64_C(1) << 62)   /* the year 2116 */
