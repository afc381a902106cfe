/* A session whose samples come from a recording. */
#include "session/state.h"

#include "base/clock.h"
#include "base/text.h"
#include "cpython/opcodes.h"

static void adopt_run(Session *session)
{
    const RunInfo *run = &session->recording->run;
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

static bool load_history(Session *session, Progress progress, Error *error)
{
    int64_t evicted_until_ns = 0;
    AggregatorOptions options = {
        .run = session->run,
        .origin_ns = clock_now_ns(),
        .history_bytes = session->plan.options.history_bytes,
        .stall_ns = session->plan.options.stall_ns,
        .on_evicted = note_eviction,
        .context = &evicted_until_ns,
    };
    session->aggregator = aggregator_start(session->symbols, &options, error);
    if (!session->aggregator)
        return false;
    Source *source = chain_source(NULL, session->recording, progress);
    for (Segment *segment; (segment = source->next(source));)
        aggregator_add_segment(session->aggregator, segment);
    session_stop(session);

    session->notice = source->damage;
    if (evicted_until_ns)
        error_set(&session->notice,
                  "the first %s are in the totals only: raise --history to browse them%s%s",
                  text_duration(evicted_until_ns).text, source->damage.text[0] ? "; " : "",
                  source->damage.text);
    source->rewind(source);
    source->free(source);
    return true;
}

Session *session_open_recording(const SessionPlan *plan, const char *path, Progress progress,
                                Error *error)
{
    Session *session = session_new(plan, SYMBOLS_LARGEST_BYTES);
    session->recording = recording_open(path, session->symbols, opcode_name, error);
    if (session->recording) {
        adopt_run(session);
        if ((!plan->order.format ||
             delivery_open(&session->delivery, &plan->order, session->run.pid, error)) &&
            (!plan->on_screen || load_history(session, progress, error)))
            return session;
    }
    session_free(session);
    return NULL;
}
