/* Puts waits into a segment's runs. A run has the serial of its thread's sleep; what that sleep was
 * for comes by mail, before or after its ticks. */
#pragma once

#include "model/projection.h"
#include "model/segment.h"
#include "store/feed.h"

typedef struct {
    uint64_t serial; /* 0 for a thread that is awake */
    WaitOutline outline;
} RunSleep;

/* A zeroed one is ready. */
typedef struct {
    VEC(RunSleep) sleeps; /* of each run of the open segment */
    WaitAnswers answers;  /* their ids are in the open segment's table */
    uint64_t newest_serial;
    SET(uint64_t) lasting; /* the builder adds the sleeps that go on past a seal */
} WaitLog;

void wait_log_add_run(WaitLog *log, uint64_t serial, WaitOutline outline);
void wait_log_add_answers(WaitLog *log, const WaitAnswers *answers,
                          Projection *projection /* or NULL */);

/* Splits and joins the runs of the open segment, or of a copy, whose lengths are set. A sleep that
 * has no answer gets its outline. */
void wait_log_apply(WaitLog *log, Segment *segment);

/* Once the segment is sealed: keeps the answers that later runs may need. */
void wait_log_begin_segment(WaitLog *log, const Segment *sealed);
void wait_log_migrate(WaitLog *log, Projection *projection);
void wait_log_done(WaitLog *log);
