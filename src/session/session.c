/* What the screen asks of a session. */
#include "session/state.h"

const SessionOptions *session_options(const Session *session)
{
    return &session->plan.options;
}

SessionStatus session_status(Session *session)
{
    if (!session->supervisor)
        return (SessionStatus){.state = SESSION_REPLAY,
                               .interval_ns = session->run.interval_ns,
                               .following = session->run.subprocesses,
                               .notice = session->notice.text};
    SupervisorStatus status = supervisor_status(session->supervisor);
    session->shown_notice = status.notice.text[0] ? status.notice : session->notice;
    if (!status.attached && status.refusal.text[0])
        session->shown_notice = status.refusal;
    return (SessionStatus){
        .state = status.ending == END_NOT_YET ? SESSION_SAMPLING : SESSION_ENDED,
        .interval_ns = status.interval_ns,
        .unfollowed_count = status.unfollowed_count,
        .following = status.following,
        .notice = session->shown_notice.text,
    };
}

Snapshot session_snapshot(Session *session)
{
    Snapshot snapshot = aggregator_snapshot(session->aggregator);
    snapshot.run.subprocesses = session->run.subprocesses; /* a key may have set it since */
    snapshot.run.native = session->run.native;             /* likewise */
    unsigned permille = episode_job_permille(&session->episode_job);
    snapshot.episodes = episode_search_result(session->episodes);
    snapshot.episodes.searched_permille = permille;
    return snapshot;
}

void session_set_interval(Session *session, int64_t interval_ns)
{
    if (session->supervisor)
        supervisor_set_interval(session->supervisor, interval_ns);
}

bool session_toggle_native(Session *session)
{
    bool native = session->plan.options.native = !session->plan.options.native;
    session->run.native |= native;
    if (session->supervisor)
        supervisor_set_native(session->supervisor, native);
    return native;
}

bool session_toggle_blocking(Session *session)
{
    Capture asked = session->plan.options.capture;
    Capture otherwise = asked == CAPTURE_STOP ? CAPTURE_AUTO : asked;
    session->is_blocking = !session->is_blocking;
    if (session->supervisor)
        supervisor_set_capture(session->supervisor,
                               session->is_blocking ? CAPTURE_STOP : otherwise);
    return session->is_blocking;
}

void session_follow_subprocesses(Session *session)
{
    if (!session->supervisor)
        return;
    session->run.subprocesses = session->plan.options.subprocesses = true;
    supervisor_follow(session->supervisor);
}

void session_show_heap(Session *session, int32_t pid)
{
    session->heap_demand.shown_pid = pid;
}

void session_suspend(Session *session, bool suspended)
{
    if (session->supervisor)
        supervisor_suspend(session->supervisor, suspended);
}

bool session_read_source(Session *session, const ProcessInfo *process, const char *file,
                         Buffer *text, bool *changed, Error *why_not)
{
    return sources_read(session->sources, process, file, text, changed, why_not);
}

bool session_export_start(Session *session, const Snapshot *snapshot, const Format *format,
                          const LensOptions *lens, const char *baseline, Error *error)
{
    Order order = session->plan.order;
    order.format = format;
    order.path = format->prints_by_default ? "." : NULL; /* the screen has standard output */
    order.baseline = baseline;
    order.heap_lines = false;
    return export_job_start(&session->job, &order, snapshot, lens, session->sources, error);
}

ExportStatus session_export_status(Session *session)
{
    return export_job_status(&session->job);
}
