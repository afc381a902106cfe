/* One run, live or replayed: it wires the samplers, the aggregator, the recorder and the export
 * jobs together, and is the one thing that tui/ and cli/ drive. Call it from one thread. */
#pragma once

#include <sys/types.h>

#include "export/format.h"
#include "model/source.h"

typedef struct {
    int64_t interval_ns;
    int64_t duration_ns; /* 0 for no end */
    Capture capture;
    LensOptions lens; /* mode, async, hide_gc and main_thread, as the user asked */
    bool native, opcodes, subprocesses;
    bool heap;     /* take censuses of it, whether or not it grows */
    bool unmasked; /* show the locals that look secret */
    size_t history_bytes;
    int64_t stall_ns;
    const char *baseline; /* --diff-flamegraph's, or NULL */
} SessionOptions;

typedef struct Session Session;

const SessionOptions *session_options(const Session *session);

typedef enum {
    SESSION_SAMPLING,
    SESSION_ENDED, /* the target exited, the time is up, or sampling failed */
    SESSION_REPLAY,
} SessionState;

typedef struct {
    SessionState state;
    int64_t interval_ns;       /* as now requested */
    unsigned unfollowed_count; /* Python descendants that are not sampled */
    bool following;            /* subprocesses */
    const char *notice;        /* the latest thing to tell the user, or ""; holds until next call */
} SessionStatus;

/* Cheap, and never waits. */
SessionStatus session_status(Session *session);

Snapshot session_snapshot(Session *session); /* release it with snapshot_done() */

void session_set_interval(Session *session, int64_t interval_ns);
bool session_toggle_native(Session *session);   /* returns whether native frames are now sampled */
bool session_toggle_blocking(Session *session); /* returns whether threads are now stopped */
void session_follow_subprocesses(Session *session);

/* Has censuses of one process's heap taken often, while they are on the screen; 0 for none. */
void session_show_heap(Session *session, int32_t pid);

/* A recording that is too long to load whole is shown a part at a time. The first is false, and
 * sets nothing, for any other run; the second replaces the history with the part around a time. */
bool session_extent(Session *session, int64_t *start_ns, int64_t *end_ns);
bool session_load_around(Session *session, int64_t time_ns, Error *error);

/* Call with `true` before this process is suspended, so that no target is left stopped. */
void session_suspend(Session *session, bool suspended);

/* Reads a source file through the process's own root. One that has changed since it was sampled is
 * refused. `*changed` says that it was modified between the start of the process and its first
 * sample. Never hangs on a FIFO or a device, and refuses a huge file. */
bool session_read_source(Session *session, const ProcessInfo *process, const char *file,
                         Buffer *text, bool *changed, Error *why_not);

/* Starts an export of a snapshot under its default name, in the background. One runs at a time.
 * `baseline` is a recording's path, for a format that needs one. */
bool session_export_start(Session *session, const Snapshot *snapshot, const Format *format,
                          const LensOptions *lens, const char *baseline, Error *error);

typedef struct {
    bool running;
    unsigned progress_permille;
    bool failed;
    const char *message; /* of the last export: its file and how to open it, or why it failed */
} ExportStatus;

ExportStatus session_export_status(Session *session);
