/* What a chunk of a .ttop holds. Like values are kept together in columns, where they compress
 * far better than in rows. Only the end of the list may grow: tachyon-top(5) documents it. */
#pragma once

#include <stdint.h>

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
    COLUMN_COUNT
} Column;

enum {
    RUN_HIDES_GC = 1 << 0,
    RUN_MAIN_THREAD = 1 << 1,
    RUN_SUBPROCESSES = 1 << 2,
    RUN_OPCODES = 1 << 3,
    RUN_NATIVE = 1 << 4,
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

/* These keep every sum of times and weights that a consumer makes within 64 bits. */
#define RECORDED_TIME_LIMIT_NS (INT64_C(1) << 56)   /* over two years */
#define RECORDED_WEIGHT_LIMIT_NS (INT64_C(1) << 62) /* of all of a file's samples */
#define RECORDED_WALL_LIMIT_NS (INT64_C(1) << 62)   /* the year 2116 */
