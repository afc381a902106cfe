/* The life of a session, which the command line drives: open, start, stop, deliver, free. */
#pragma once

#include "analysis/findings.h"
#include "export/heap_lines.h"
#include "session/chain.h"
#include "session/delivery.h"
#include "session/range.h"
#include "session/report.h"
#include "session/session.h"
#include "session/supervisor.h"

typedef struct {
    SessionOptions options;
    Order order;       /* what to write of the whole run at its end */
    KeepLimit keep;    /* if set, the order is of a rolling recording, and its path a folder */
    TimeSpec from, to; /* of a replay */
    bool on_screen;
    bool history_given;           /* otherwise a replay loads only so much of a long recording */
    bool mode_given, async_given; /* otherwise a replay takes the recording's */
} SessionPlan;

/* Checks the output and the baseline. `launched` says that the process is our child. */
Session *session_open(const SessionPlan *plan, pid_t pid, bool launched, Error *error);
bool session_start(Session *session, Error *error);

/* For the screen, this also loads the recording into the history. */
Session *session_open_recording(const SessionPlan *plan, char *const *paths, size_t path_count,
                                Progress progress, Error *error);

const char *session_output_path(const Session *session); /* NULL when nothing was ordered */

void session_set_notice(Session *session, const char *notice);

/* These three are for a session that was started. */
int session_ended_fd(const Session *session); /* readable once sampling has ended by itself */
SupervisorStatus session_outcome(Session *session);
void session_await_first_look(Session *session); /* a tick, the names and a census, or the end */

/* Then, for a dump: has one census taken of each heap, as fast as it can be, and waits for them. */
void session_await_heaps(Session *session);

void session_stop(Session *session);

/* After session_stop(). Writes what was ordered, if anything. A failure may leave a file that holds
 * part of the run: `*written` is set whenever there is one. It holds as long as the session. */
bool session_deliver(Session *session, Progress progress, const Delivery **written, Error *error);

/* The recording in which a failed delivery has kept the samples, or NULL. */
const char *session_rescued_path(const Session *session);

RunInventories session_inventories(Session *session); /* the last of each; after session_stop() */
Report session_report(Session *session);              /* after session_stop() */

/* Of the history, or of the whole recording. Release them with findings_done(). */
Findings session_findings(Session *session);
void session_free(Session *session); /* accepts NULL */
