/* The log of loop stalls and GC pauses. */
#pragma once

#include "analysis/window.h"

/* Pointers hold as long as the snapshot. Ids are in its symbols. */
typedef struct {
    uint64_t key; /* stable, also while an unfinished event grows */
    const Event *event;
    const ProcessInfo *process;
    const char *thread_name, *task_name; /* "" when there is none */
    FrameId blamed;                      /* the line to name, or 0 */
} EventRow;

typedef VEC(EventRow) EventRows;

/* Replaces the rows with the events that overlap the window, newest first. Release them with
 * vec_done(). */
void events_collect(EventRows *rows, const Snapshot *snapshot, const LensOptions *options);

/* Whether an event of the segment is of the chosen process and thread, and overlaps the window. */
bool event_is_shown(const Segment *segment, const Event *event, const LensOptions *options);
