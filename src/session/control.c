#include "session/state.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/temporary.h"

#define WHOLE_RUN_SYMBOLS_BYTES ((size_t)512 << 20)
#define FIRST_LOOK_PATIENCE_NS (20 * NS_PER_S)
#define FIRST_LOOK_TICKS 4 /* so that one degraded sample does not spoil a dump */

Session *session_new(const SessionPlan *plan, size_t symbols_bytes)
{
    Session *session = alloc_zeroed(1, sizeof *session);
    session->plan = *plan;
    session->symbols = symbols_new(MIN(symbols_bytes, SYMBOLS_LARGEST_BYTES));
    session->sources = sources_new();
    return session;
}

Session *session_open(const SessionPlan *plan, pid_t pid, bool launched, Error *error)
{
    const SessionOptions *options = &plan->options;
    size_t symbols_bytes =
        MAX(options->history_bytes / 2,
            plan->on_screen ? HISTORY_FREE_SYMBOL_BYTES : WHOLE_RUN_SYMBOLS_BYTES);
    Session *session = session_new(plan, symbols_bytes);
    session->launched = launched;
    session->run = (RunInfo){
        .interval_ns = options->interval_ns,
        .pid = pid,
        .mode = options->lens.mode,
        .async = options->lens.async,
        .hide_gc = options->lens.hide_gc,
        .main_thread = options->lens.main_thread,
        .subprocesses = options->subprocesses,
        .opcodes = options->opcodes,
        .native = options->native,
    };
    if (!plan->order.format || delivery_open(&session->delivery, &plan->order, pid, error))
        return session;
    session_free(session);
    return NULL;
}

static void on_sealed(void *context, const Segment *segment)
{
    Session *session = context;
    report_add(&session->report, segment);
    if (session->recorder)
        recorder_add(session->recorder, segment);
}

static void on_evicted(void *context, const Segment *segment)
{
    Session *session = context;
    if (session->overflow)
        overflow_add(session->overflow, segment);
}

/* A writer's failure is told when it is finished, since only then is its cause known. */
static bool may_go_on(void *context, Error *why_not)
{
    Session *session = context;
    if (alloc_ran_short())
        return error_set(why_not, "sampling stopped because memory ran out: raise the limit "
                                  "(ulimit -v) or lower --history");
    return !(session->recorder && recorder_failed(session->recorder)) &&
           !(session->overflow && overflow_failed(session->overflow));
}

static bool start_keeping(Session *session, Error *error)
{
    const Order *order = &session->plan.order;
    if (!order->format)
        return true;
    if (order->format != format_find("binary")) {
        session->overflow = overflow_new(&session->run, session->symbols);
        return true;
    }
    int fd = output_stream(session->delivery.output, error);
    if (fd >= 0)
        session->recorder = recorder_start(fd, output_path(session->delivery.output), &session->run,
                                           session->symbols, !order->uncompressed, error);
    return session->recorder;
}

static Aggregator *start_aggregator(Session *session, Error *error)
{
    AggregatorOptions options = {
        .run = session->run,
        .origin_ns = session->origin_ns,
        .history_bytes = session->plan.options.history_bytes,
        .stall_ns = session->plan.options.stall_ns,
        .on_sealed = on_sealed,
        .on_evicted = on_evicted,
        .context = session,
    };
    return aggregator_start(session->symbols, &options, error);
}

static Supervisor *start_supervisor(Session *session, Error *error)
{
    const SessionOptions *asked = &session->plan.options;
    SupervisorOptions options = {
        .root = session->run.pid,
        .launched = session->launched,
        .follow = asked->subprocesses,
        .count_children = session->plan.on_screen,
        .ticks = {.origin_ns = session->origin_ns,
                  .interval_ns = asked->interval_ns,
                  .duration_ns = asked->duration_ns,
                  .capture = asked->capture,
                  .native = asked->native,
                  .no_gc = asked->lens.hide_gc,
                  .opcodes = asked->opcodes,
                  .main_thread = asked->lens.main_thread},
        .symbols = session->symbols,
        .aggregator = session->aggregator,
        .sources = session->sources,
        .may_go_on = may_go_on,
        .context = session,
    };
    return supervisor_start(&options, error);
}

bool session_start(Session *session, Error *error)
{
    session->origin_ns = clock_now_ns();
    session->run.start_wall_ns = clock_wall_ns() / NS_PER_US * NS_PER_US;
    if (start_keeping(session, error))
        session->aggregator = start_aggregator(session, error);
    if (session->aggregator)
        session->supervisor = start_supervisor(session, error);
    return session->supervisor;
}

void session_set_notice(Session *session, const char *notice)
{
    error_set(&session->notice, "%s", notice);
}

int session_ended_fd(const Session *session)
{
    return supervisor_ended_fd(session->supervisor);
}

SupervisorStatus session_outcome(Session *session)
{
    return supervisor_status(session->supervisor);
}

static bool has_ticked_since(Session *session, int64_t time_ns)
{
    Snapshot snapshot = session_snapshot(session);
    bool ticked = snapshot.counters.of[COUNTER_TICKS] > 0;
    for (size_t at = 0; at < snapshot.segments.count; at++) {
        const Segment *segment = snapshot.segments.items[at];
        ticked &= !segment->is_open ||
                  (segment->ticks.count && vec_last(&segment->ticks)->time_ns > time_ns);
    }
    snapshot_done(&snapshot);
    return ticked;
}

void session_await_first_look(Session *session)
{
    /* Only a tick that follows the survey knows which task a thread runs. */
    int64_t wanted_ns = 0;
    for (int64_t now_ns = 0; now_ns < FIRST_LOOK_PATIENCE_NS;
         now_ns = clock_now_ns() - session->origin_ns) {
        SupervisorStatus status = session_outcome(session);
        if (status.ending != END_NOT_YET || (wanted_ns && has_ticked_since(session, wanted_ns)))
            return;
        if (status.surveyed && !wanted_ns)
            wanted_ns = now_ns + FIRST_LOOK_TICKS * session->run.interval_ns;
        supervisor_hurry(session->supervisor);
        clock_sleep_for(MAX(NS_PER_MS, now_ns / 16));
    }
}

void session_stop(Session *session)
{
    if (session->stopped)
        return;
    session->stopped = true;
    if (session->supervisor)
        supervisor_stop(session->supervisor);
    if (session->aggregator)
        aggregator_finish(session->aggregator);
}

static bool write_chain(Session *session, Delivery *delivery, Source *first, Source *second,
                        Progress progress, Error *error)
{
    Source *source = chain_source(first, second, progress);
    bool written =
        delivery_write(delivery, source, &session->plan.options.lens, session->sources, error);
    if (!written)
        source->rewind(source);
    source->free(source);
    return written;
}

/* The samples exist nowhere else. A recording is small, and may fit where the export did not. */
static void rescue(Session *session, Source *evicted, Source *rest, Progress progress)
{
    const char *const folders[] = {temporary_folder(), "."};
    for (size_t at = 0; at < COUNT_OF(folders) && !session->rescue.output; at++) {
        char *path = alloc_format("%s/", folders[at]);
        Order order = {.format = format_find("binary"), .path = path};
        if (delivery_open(&session->rescue, &order, session->run.pid, NULL) &&
            !write_chain(session, &session->rescue, evicted, rest, progress, NULL))
            delivery_close(&session->rescue);
        session->rescue.order.path = NULL;
        free(path);
    }
}

bool session_deliver(Session *session, Progress progress, const Delivery **written, Error *error)
{
    bool is_whole = true;
    bool has_file = false;
    if (session->recorder) {
        is_whole = has_file = recorder_finish(session->recorder, error);
        session->recorder = NULL;
        if (!session->report.tick_count)
            session->delivery.why_empty = "no samples were taken";
    } else if (session->overflow) {
        Source *evicted;
        is_whole = overflow_finish(session->overflow, &evicted, error);
        Snapshot snapshot = session_snapshot(session);
        Source *rest = snapshot_source(&snapshot);
        has_file = write_chain(session, &session->delivery, evicted, rest, progress, error);
        if (!has_file && session->report.tick_count)
            rescue(session, evicted, rest, progress);
        is_whole &= has_file;
        rest->free(rest);
        snapshot_done(&snapshot);
    } else if (session->plan.order.format) {
        is_whole = has_file =
            write_chain(session, &session->delivery, NULL, session->recording, progress, error);
    }
    *written = has_file ? &session->delivery : NULL;
    return is_whole;
}

const char *session_rescued_path(const Session *session)
{
    return session->rescue.output ? output_path(session->rescue.output) : NULL;
}

Report session_report(Session *session)
{
    Report report = session->report;
    if (session->recording) {
        Source *source = session->recording;
        source->rewind(source);
        for (Segment *segment; (segment = source->next(source)); segment_release(segment))
            report_add(&report, segment);
        source->rewind(source);
        return report;
    }
    Snapshot snapshot = session_snapshot(session);
    report.counters = snapshot.counters; /* with those that belong to no segment */
    snapshot_done(&snapshot);
    return report;
}

void session_free(Session *session)
{
    if (!session)
        return;
    export_job_finish(&session->job);
    session_stop(session);
    supervisor_free(session->supervisor);
    if (session->aggregator)
        aggregator_free(session->aggregator);
    if (session->recorder)
        recorder_finish(session->recorder, NULL);
    overflow_free(session->overflow);
    delivery_close(&session->delivery);
    delivery_close(&session->rescue);
    if (session->recording)
        session->recording->free(session->recording);
    sources_free(session->sources);
    symbols_free(session->symbols);
    free(session);
}
