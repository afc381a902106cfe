#include "session/state.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/temporary.h"

#define FIRST_LOOK_PATIENCE_NS (20 * NS_PER_S)
#define FIRST_LOOK_TICKS 4 /* so that one degraded sample does not spoil a dump */

Session *session_new(const SessionPlan *plan)
{
    Session *session = alloc_zeroed(1, sizeof *session);
    session->plan = *plan;
    session->sources = sources_new();
    session->episodes = episode_search_new();
    return session;
}

/* It takes milliseconds, so it is done before a program that we run is let go. */
static bool load_kernel_program(Session *session, Error *error)
{
    Capture asked = session->plan.options.capture;
    if (asked == CAPTURE_AUTO || asked == CAPTURE_KERNEL)
        session->kernel = kernel_program_load(&session->kernel_refusal);
    return session->kernel || asked != CAPTURE_KERNEL ||
           error_set(error, "no kernel capture: %s", session->kernel_refusal.text);
}

static bool open_output(Session *session, Error *error)
{
    const SessionPlan *plan = &session->plan;
    if (!session->run.rolling)
        return !plan->order.format ||
               delivery_open(&session->delivery, &plan->order, session->run.pid, error);
    session->rolling = rolling_open(plan->order.path, plan->keep, error);
    return session->rolling;
}

Session *session_open(const SessionPlan *plan, pid_t pid, bool launched, Error *error)
{
    const SessionOptions *options = &plan->options;
    Session *session = session_new(plan);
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
        .rolling = keep_is_set(plan->keep),
        .files = sources_catalog(session->sources),
        .with_source = plan->order.with_source,
    };
    session->is_blocking = options->capture == CAPTURE_STOP;
    if (load_kernel_program(session, error) && open_output(session, error))
        return session;
    session_free(session);
    return NULL;
}

static void add_to_report(void *report, const Segment *segment)
{
    report_add(report, segment);
}

static void add_to_recorder(void *recorder, const Segment *segment)
{
    recorder_add(recorder, segment);
}

static void add_to_overflow(void *overflow, const Segment *segment)
{
    overflow_add(overflow, segment);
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
        session->overflow = overflow_new(&session->run);
        return true;
    }
    if (session->rolling) {
        session->recorder =
            recorder_start_rolling(session->rolling, &session->run, !order->uncompressed, error);
        return session->recorder;
    }
    int fd = output_stream(session->delivery.output, error);
    if (fd >= 0)
        session->recorder = recorder_start(fd, output_path(session->delivery.output), &session->run,
                                           !order->uncompressed, error);
    return session->recorder;
}

static StackId name_stack(void *namer, Symbols *symbols, StackId stack, uint16_t *depth)
{
    return namer_name_stack(namer, symbols, stack, depth);
}

static Aggregator *start_aggregator(Session *session, Error *error)
{
    AggregatorOptions options = {
        .run = session->run,
        .origin_ns = session->origin_ns,
        .history_bytes = session->plan.options.history_bytes,
        .stall_ns = session->plan.options.stall_ns,
        .namer = {name_stack, session->namer},
        .heap_demand = &session->heap_demand,
    };
    Capture capture = session->plan.options.capture;
    session->heap_demand.may_use_kernel = capture == CAPTURE_AUTO || capture == CAPTURE_KERNEL;
    session->heap_demand.wish = session->plan.options.heap ? HEAP_ALWAYS : HEAP_IF_GROWING;
    Aggregator *aggregator = aggregator_start(&options, error);
    if (!aggregator)
        return NULL;
    aggregator_add_sink(aggregator, (SegmentSink){add_to_report, NULL, &session->report});
    aggregator_add_sink(aggregator, (SegmentSink){episode_search_add, NULL, session->episodes});
    if (session->recorder)
        aggregator_add_sink(aggregator, (SegmentSink){add_to_recorder, NULL, session->recorder});
    if (session->overflow)
        aggregator_add_sink(aggregator, (SegmentSink){NULL, add_to_overflow, session->overflow});
    return aggregator;
}

static bool start_fingerprints(Session *session, Error *error)
{
    const Format *format = session->plan.order.format;
    if (!session->plan.on_screen && !(format && format->uses_source))
        return true;
    session->fingerprinter = fingerprinter_new(session->sources, session->run.with_source);
    if (!fingerprinter_start(session->fingerprinter, error))
        return false;
    aggregator_add_sink(session->aggregator,
                        (SegmentSink){fingerprinter_queue, NULL, session->fingerprinter});
    return true;
}

static Supervisor *start_supervisor(Session *session, Error *error)
{
    const SessionOptions *asked = &session->plan.options;
    SupervisorOptions options = {
        .family = {.root = session->run.pid,
                   .launched = session->launched,
                   .follow = asked->subprocesses,
                   .count_children = session->plan.on_screen,
                   .duration_ns = asked->duration_ns},
        .ticks = {.origin_ns = session->origin_ns,
                  .interval_ns = asked->interval_ns,
                  .duration_ns = asked->duration_ns,
                  .capture = asked->capture,
                  .kernel = session->kernel,
                  .kernel_refusal = session->kernel_refusal,
                  .native = asked->native,
                  .binaries = session->binaries,
                  .no_gc = asked->lens.hide_gc,
                  .opcodes = asked->opcodes,
                  .main_thread = asked->lens.main_thread},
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
    session->binaries = binaries_new();
    session->namer = namer_new(session->binaries);
    if (start_keeping(session, error))
        session->aggregator = start_aggregator(session, error);
    if (session->aggregator && start_fingerprints(session, error))
        session->supervisor = start_supervisor(session, error);
    return session->supervisor;
}

const char *session_output_path(const Session *session)
{
    return session->delivery.output ? output_path(session->delivery.output) : NULL;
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
    SET(ProcessKey) met = {0};
    for (size_t at = snapshot.segments.count; at-- && ticked;) {
        const Segment *segment = snapshot.segments.items[at];
        if (map_add(&met, process_key(&segment->process)) && !segment->is_last)
            ticked = segment->ticks.count && vec_last(&segment->ticks)->time_ns > time_ns;
    }
    map_done(&met);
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
            wanted_ns =
                clock_now_ns() - session->origin_ns + FIRST_LOOK_TICKS * session->run.interval_ns;
        supervisor_hurry(session->supervisor);
        clock_sleep_for(MAX(NS_PER_MS, now_ns / 16));
    }
}

static bool has_every_heap(const Snapshot *snapshot)
{
    SET(ProcessKey) met = {0};
    bool has_all = true;
    for (size_t at = snapshot->segments.count; at-- && has_all;) {
        const Segment *segment = snapshot->segments.items[at];
        if (map_add(&met, process_key(&segment->process)) && !segment->is_last)
            has_all = snapshot_inventory(snapshot, &segment->process, INVENTORY_HEAP);
    }
    map_done(&met);
    return has_all;
}

void session_await_heaps(Session *session)
{
    session->heap_demand.wish = HEAP_AT_ONCE;
    for (bool has_all = false; !has_all && session_outcome(session).ending == END_NOT_YET;) {
        clock_sleep_for(10 * NS_PER_MS);
        Snapshot snapshot = session_snapshot(session);
        has_all = has_every_heap(&snapshot);
        snapshot_done(&snapshot);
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
    if (session->fingerprinter)
        fingerprinter_stop(session->fingerprinter);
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
        /* For a small one, a second pass is cheaper than the memory of both at once. */
        Source *source = range_is_large(session->series)
                             ? source_judge_watch(session->judge, session->recording)
                             : session->recording;
        is_whole = has_file =
            write_chain(session, &session->delivery, NULL, source, progress, error);
    }
    *written = has_file && !session->rolling ? &session->delivery : NULL;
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
    episode_job_stop(&session->episode_job);
    session_stop(session);
    supervisor_free(session->supervisor);
    kernel_program_free(session->kernel);
    if (session->aggregator)
        aggregator_free(session->aggregator);
    namer_free(session->namer);
    binaries_free(session->binaries);
    if (session->recorder)
        recorder_finish(session->recorder, NULL);
    rolling_close(session->rolling);
    overflow_free(session->overflow);
    delivery_close(&session->delivery);
    delivery_close(&session->rescue);
    if (session->recording)
        session->recording->free(session->recording);
    source_judge_free(session->judge);
    series_free(session->series);
    episode_search_free(session->episodes);
    fingerprinter_free(session->fingerprinter);
    sources_free(session->sources);
    free(session);
}
