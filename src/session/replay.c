/* A session whose samples come from a recording. */
#include "session/state.h"

#include "base/clock.h"
#include "base/text.h"
#include "cpython/opcodes.h"

#define LOADED_BYTES ((size_t)96 << 20) /* what loads in under a second */

static void adopt_run(Session *session)
{
    RunInfo *run = series_run(session->series);
    run->files = sources_catalog(session->sources);
    SessionOptions *options = &session->plan.options;
    session->run = *run;
    if (!session->plan.mode_given)
        options->lens.mode = run->mode;
    if (!session->plan.async_given)
        options->lens.async = run->async;
    options->lens.hide_gc |= run->hide_gc;
    options->lens.main_thread |= run->main_thread;
    options->interval_ns = run->interval_ns;
    options->native = run->native;
    options->opcodes = run->opcodes;
    options->subprocesses = run->subprocesses;
}

static void note_eviction(void *context, const Segment *segment)
{
    int64_t *evicted_until_ns = context;
    *evicted_until_ns = MAX(*evicted_until_ns, segment->end_ns);
}

static void describe_part(Session *session, TimeRange range, const Error *damage)
{
    RunExtent part = range_extent(session->series, range);
    RunExtent whole = range_extent(session->series, session->range);
    error_set(&session->notice, "%s of %s is loaded: --from and --to choose another part%s%s",
              text_duration(part.end_ns - part.start_ns).text,
              text_duration(whole.end_ns - whole.start_ns).text, damage->text[0] ? "; " : "",
              damage->text);
}

static bool load_history(Session *session, TimeRange range, Progress progress, Error *error)
{
    int64_t evicted_until_ns = 0;
    AggregatorOptions options = {
        .run = session->run,
        .origin_ns = clock_now_ns(),
        .history_bytes = session->plan.options.history_bytes,
        .stall_ns = session->plan.options.stall_ns,
    };
    Aggregator *aggregator = aggregator_start(&options, error);
    if (!aggregator)
        return false;
    aggregator_free(session->aggregator);
    session->aggregator = aggregator;
    aggregator_add_sink(session->aggregator, (SegmentSink){NULL, note_eviction, &evicted_until_ns});
    Source *part = range_source(session->series, range);
    Source *source = chain_source(NULL, part, progress);
    for (Segment *segment; (segment = source->next(source));) {
        if (session->loaded_ns == INT64_MAX)
            episode_search_add(session->episodes, segment);
        aggregator_add_segment(session->aggregator, segment);
    }
    aggregator_finish(aggregator);

    session->notice = source->damage;
    if (evicted_until_ns)
        error_set(&session->notice,
                  "the first %s are in the totals only: raise --history to browse them%s%s",
                  text_duration(evicted_until_ns).text, source->damage.text[0] ? "; " : "",
                  source->damage.text);
    else if (session->loaded_ns != INT64_MAX)
        describe_part(session, range, &source->damage);
    source->free(source);
    part->free(part);
    return true;
}

/* The part of the range that is nearest to being centred on a time. */
static TimeRange part_around(Session *session, int64_t time_ns)
{
    if (session->loaded_ns == INT64_MAX)
        return session->range;
    RunExtent whole = range_extent(session->series, session->range);
    int64_t from_ns = MIN(time_ns - session->loaded_ns / 2, whole.end_ns - session->loaded_ns);
    from_ns = MAX(from_ns / NS_PER_S * NS_PER_S, whole.start_ns);
    int64_t to_ns = from_ns + session->loaded_ns + NS_PER_S;
    return (TimeRange){from_ns, to_ns >= whole.end_ns ? session->range.to_ns : to_ns};
}

static bool load_first_part(Session *session, Progress progress, Error *error)
{
    const SessionPlan *plan = &session->plan;
    if (!plan->history_given)
        session->loaded_ns = range_length_within(session->series, session->range, LOADED_BYTES);
    return load_history(session, part_around(session, plan->from.kind ? 0 : INT64_MAX), progress,
                        error) &&
           (session->loaded_ns == INT64_MAX ||
            episode_job_start(&session->episode_job, range_source(session->series, session->range),
                              session->episodes, error));
}

Session *session_open_recording(const SessionPlan *plan, char *const *paths, size_t path_count,
                                Progress progress, Error *error)
{
    Session *session = session_new(plan);
    session->loaded_ns = INT64_MAX;
    session->series = series_open(paths, path_count, opcode_name, error);
    if (session->series &&
        range_resolve(session->series, &plan->from, &plan->to, &session->range, error)) {
        adopt_run(session);
        session->recording = range_source(session->series, session->range);
        session->judge = source_judge_new(&session->run);
        if ((!plan->order.format ||
             delivery_open(&session->delivery, &plan->order, session->run.pid, error)) &&
            (!plan->on_screen || load_first_part(session, progress, error)))
            return session;
    }
    session_free(session);
    return NULL;
}

bool session_extent(Session *session, int64_t *start_ns, int64_t *end_ns)
{
    if (!session->series || session->loaded_ns == INT64_MAX)
        return false;
    RunExtent whole = range_extent(session->series, session->range);
    *start_ns = whole.start_ns;
    *end_ns = whole.end_ns;
    return true;
}

bool session_load_around(Session *session, int64_t time_ns, Error *error)
{
    return load_history(session, part_around(session, time_ns), (Progress){0}, error);
}

Findings session_findings(Session *session)
{
    Findings findings = {0};
    /* Quitting the view of a part must not take the time of reading all. */
    if (session->recording && (session->loaded_ns == INT64_MAX || session->plan.order.format)) {
        source_judge_finish(session->judge, session->recording, &findings);
    } else {
        Snapshot snapshot = session_snapshot(session);
        findings_update(&findings, &snapshot, &(LensOptions){0});
        findings_list_all_episodes(&findings, &snapshot);
        snapshot_done(&snapshot);
    }
    return findings;
}

RunInventories session_inventories(Session *session)
{
    if (session->recording) {
        session->recording->rewind(session->recording);
        return run_inventories_read(session->recording);
    }
    Snapshot snapshot = session_snapshot(session);
    Source *source = snapshot_source(&snapshot);
    RunInventories inventories = run_inventories_read(source);
    source->free(source);
    snapshot_done(&snapshot);
    return inventories;
}
