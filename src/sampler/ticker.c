#include "sampler/ticker.h"

#include <errno.h>

#include "base/clock.h"
#include "sampler/gc_thread.h"
#include "sampler/nesting.h"
#include "sampler/pace.h"

/* A new thread takes the GIL before it runs, which we notice. These find the others. */
#define LISTING_GAP_NS (100 * NS_PER_MS)
#define LISTING_GAP_WITHOUT_GIL_NS (2 * NS_PER_MS)
#define CHECK_GAP_NS (250 * NS_PER_MS) /* between checks that the process is still the same */

void ticker_init(Ticker *ticker, const TickerSetup *setup)
{
    const SamplerOptions *options = &setup->settings->options;
    Symbols *symbols = NULL;
    feed_renew_ring_symbols(setup->feed, &symbols);
    *ticker = (Ticker){
        .setup = *setup,
        .roster = {setup->process, setup->runtime, setup->memory, setup->files},
        .symbols = symbols,
        .decoder =
            decoder_make(setup->runtime, setup->memory, symbols, options->native, options->opcodes),
        .reader = {&ticker->roster, &ticker->capturer, &ticker->decoder, setup->clock_ns},
        .list_is_stale = true,
    };
    capturer_init(&ticker->capturer, setup->process, &setup->runtime->layout, setup->memory,
                  ticker->decoder.codes, options->kernel);
    ticker->activity = activity_make(&ticker->roster);
    ticker->decoder.native = (NativeDecoder){.binaries = options->binaries,
                                             .process = setup->process,
                                             .memory = setup->memory,
                                             .runtime = setup->runtime};
    native_ticker_init(&ticker->native, &ticker->reader, setup->feed);
    States unknown = (activity_knows_gil_waits(&ticker->activity) ? 0 : STATE_WANTS_GIL) |
                     (setup->runtime->none ? 0 : STATE_EXCEPTION);
    ticker->publisher = (Publisher){.roster = &ticker->roster,
                                    .stacker = &ticker->decoder.stacker,
                                    .native = &ticker->native.threads,
                                    .feed = setup->feed,
                                    .known_states = STATE_ALL & (States)~unknown,
                                    .main_thread_only = options->main_thread,
                                    .marks_gc = !options->no_gc};
}

void ticker_done(Ticker *ticker)
{
    publisher_done(&ticker->publisher);
    native_ticker_done(&ticker->native);
    sleeps_done(&ticker->sleeps);
    activity_done(&ticker->activity);
    sweeper_done(&ticker->sweeper);
    roster_done(&ticker->roster);
    capturer_done(&ticker->capturer);
    decoder_done(&ticker->decoder);
    symbols_free(ticker->symbols);
}

static void forget_removed(Ticker *ticker)
{
    for (size_t at = 0; at < ticker->roster.removed.count; at++) {
        SampledThread *thread = ticker->roster.removed.items[at];
        if (ticker->focus.thread == thread)
            focus_set(&ticker->focus, NULL);
        if (ticker->reader.parked == thread)
            ticker->reader.parked = NULL;
        gc_thread_forget(thread);
        nesting_forget(&ticker->roster, thread);
        activity_forget(&ticker->activity, thread);
        sleeps_forget(&ticker->sleeps, thread);
        publisher_forget(&ticker->publisher, thread);
    }
    roster_free_removed(&ticker->roster);
}

/* Brings the lists of interpreters and threads up to date, and reads the new threads. */
static void list_threads(Ticker *ticker, int64_t now_ns)
{
    Roster *roster = &ticker->roster;
    Reader *reader = &ticker->reader;
    ticker->listed_ns = now_ns;
    bool is_stale = ticker->list_is_stale || reader->results.list_changed;
    if (is_stale) /* for the links of the known threads */
        sweep_threads(&ticker->sweeper, reader);
    ListStatus status = roster_list_interpreters(roster);
    forget_removed(ticker);
    bool whole = status != LIST_UNREADABLE;
    if (is_stale || status == LIST_CHANGED) {
        sweep_threads(&ticker->sweeper, reader);
        reader->results.list_changed = false;
        roster_remove_gone(roster);
        whole = whole && roster_list_threads(roster, now_ns);
        forget_removed(ticker);
        for (size_t at = 0; at < roster->threads.count; at++)
            if (!roster->threads.items[at]->reading.tick)
                reader_read(reader, roster->threads.items[at]);
        roster_remove_gone(roster);
        forget_removed(ticker);
    }
    ticker->list_is_stale = !whole && !ticker->setup.memory->fatal_errno;
    if (ticker->list_is_stale)
        feed_count(ticker->setup.feed, COUNTER_UNREADABLE_THREAD_LIST, 1);
}

/* A thread cannot change its stack without the GIL, and each change of holder is counted. Returns
 * whether there was one. */
static bool read_gil_holders(Ticker *ticker)
{
    const SampledInterpreter *interpreter = ticker->roster.interpreters.items[0];
    const InterpreterState *now = &interpreter->reading.state;
    uint64_t switches = now->switch_number - interpreter->before.switch_number;
    bool has_switched = switches || now->last_holder != interpreter->before.last_holder;
    if (has_switched)
        reader_read(&ticker->reader, roster_find(&ticker->roster, interpreter->before.last_holder));
    reader_read(&ticker->reader, roster_find(&ticker->roster, now->last_holder));
    if (interpreter->reading.is_unread)
        sweep_threads(&ticker->sweeper, &ticker->reader);
    else if (switches > 1)
        sweep_for_holders(&ticker->sweeper, &ticker->reader, switches - 1);
    return has_switched;
}

/* Takes the next symbol table, if there is one, and drops the ids of the last. Every thread must
 * then be read before the tick is published. */
static bool renew_symbols(Ticker *ticker)
{
    bool is_switched = native_follow_setting(&ticker->reader, ticker->setup.settings);
    if (!feed_renew_ring_symbols(ticker->setup.feed, &ticker->symbols) && !is_switched)
        return false;
    sleeps_forget_stacks(&ticker->sleeps);
    stacker_set_symbols(&ticker->decoder.stacker, ticker->symbols);
    callee_reader_forget_ids(ticker->decoder.callees);
    for (size_t at = 0; at < ticker->roster.threads.count; at++) {
        SampledThread *thread = ticker->roster.threads.items[at];
        thread_stack_forget_ids(&thread->reading.stack);
        thread->reading.callee = 0;
        gc_thread_forget(thread);
        thread->published.change.stack = UINT32_MAX; /* unlike any, so that it is sent again */
    }
    for (size_t at = 0; at < ticker->native.threads.threads.count; at++)
        ticker->native.threads.threads.items[at].value->version++;
    return true;
}

/* A failed reading is never repeated as a sample. And what the surveyor has just learnt of tasks
 * may explain threads that have not moved. */
static void read_outdated(Ticker *ticker, bool has_new_symbols)
{
    unsigned generation = ticker->decoder.task_hints ? ticker->decoder.task_hints->generation : 0;
    bool all = has_new_symbols || generation != ticker->hint_generation;
    ticker->hint_generation = generation;
    if (all)
        ticker->reader.parked = NULL;
    for (size_t at = 0; (all || ticker->had_degraded) && at < ticker->roster.threads.count; at++) {
        SampledThread *thread = ticker->roster.threads.items[at];
        if (all || thread_stack_needs_rereading(&thread->reading.stack))
            reader_read(&ticker->reader, thread);
    }
}

static bool focus_has_no_frame(const Ticker *ticker)
{
    return ticker->focus.thread && !ticker->focus.thread->reading.stack.chain.count;
}

static void read_threads(Ticker *ticker, int64_t now_ns)
{
    bool has_one_gil = roster_has_one_gil(&ticker->roster);
    bool has_new_symbols = renew_symbols(ticker);
    focus_read(&ticker->focus, &ticker->reader);
    bool may_have_new_thread = has_one_gil && read_gil_holders(ticker);
    if (!has_one_gil)
        sweep_threads(&ticker->sweeper, &ticker->reader);
    read_outdated(ticker, has_new_symbols);
    if (now_ns - ticker->listed_ns >=
        (has_one_gil || ticker->reader.parked ? LISTING_GAP_NS : LISTING_GAP_WITHOUT_GIL_NS)) {
        may_have_new_thread = true;
        /* The memory of a thread that has ended can look as it did. */
        ticker->list_is_stale |= focus_has_no_frame(ticker);
    }
    if (may_have_new_thread || ticker->list_is_stale || ticker->reader.results.list_changed ||
        !ticker->roster.threads.count)
        list_threads(ticker, now_ns);
}

static void report_readings(Ticker *ticker, bool has_new_thread)
{
    const ReadResults *results = &ticker->reader.results;
    Feed *feed = ticker->setup.feed;
    ticker->list_is_stale |= results->list_changed;
    ticker->had_degraded = results->has_degraded;
    if (results->proved_reads)
        feed_count(feed, COUNTER_PROVED_READS, results->proved_reads);
    if (results->verified_reads)
        feed_count(feed, COUNTER_VERIFIED_READS, results->verified_reads);
    if (ticker->roster.has_too_many_threads)
        feed_count(feed, COUNTER_THREAD_LIMIT, 1);
    if (ticker->setup.surveyor && has_new_thread)
        surveyor_notice_thread(ticker->setup.surveyor);
    if (ticker->setup.surveyor && results->needs_survey)
        surveyor_notice_tasks(ticker->setup.surveyor);
}

/* The order of a tick. */
void ticker_read(Ticker *ticker, int64_t now_ns, int64_t weight_ns)
{
    Roster *roster = &ticker->roster;
    if (ticker->setup.surveyor)
        ticker->decoder.task_hints = surveyor_task_hints(ticker->setup.surveyor);
    if (ticker->reader.tick == 0) {
        ticker->publisher.first_tick_ns = now_ns;
        reader_begin_tick(&ticker->reader);
        list_threads(ticker, now_ns);
        report_readings(ticker, false);
    }
    reader_begin_tick(&ticker->reader);
    read_threads(ticker, now_ns);

    bool has_new_thread = false;
    for (size_t at = 0; at < roster->changed.count; at++)
        has_new_thread |= roster_identify(roster, roster->changed.items[at]);
    nesting_update(roster, ticker->symbols);
    ticker->list_is_stale |= activity_update(&ticker->activity, focus_if_woken(&ticker->focus),
                                             ticker->reader.tick, now_ns, weight_ns);
    native_tick(&ticker->native, &ticker->reader, &ticker->activity,
                !ticker->publisher.main_thread_only, has_new_thread);
    for (size_t at = 0; at < roster->interpreters.count; at++)
        gc_thread_update(roster, roster->interpreters.items[at], ticker->focus.thread, now_ns);
    if (ticker->setup.runtime->layout.free_threaded)
        focus_pass_on(&ticker->focus, &ticker->reader);
    sleeps_update(&ticker->sleeps, roster, ticker->symbols, ticker->setup.surveyor, now_ns);
    report_readings(ticker, has_new_thread);
}

void ticker_publish(Ticker *ticker, int64_t now_ns, int64_t time_ns, int64_t weight_ns)
{
    publisher_write_tick(&ticker->publisher, now_ns, time_ns, weight_ns);
    ticker->time_ns = time_ns;
}

/* Whether what this tick has read came from the program that we attached to. */
static bool target_is_sound(Ticker *ticker, int64_t now_ns)
{
    const Process *process = ticker->setup.process;
    int fatal_errno = ticker->setup.memory->fatal_errno;
    if (fatal_errno == EPERM && process_is_current(process)) {
        error_set(&ticker->failure,
                  "process %d may no longer be read: it has changed its user or made itself "
                  "undumpable; run as root",
                  process->pid);
        ticker->status = SAMPLER_FAILED;
        return false;
    }
    bool is_due = now_ns - ticker->checked_ns >= CHECK_GAP_NS;
    if (is_due)
        ticker->checked_ns = now_ns;
    bool is_in_doubt =
        ticker->list_is_stale || !ticker->roster.threads.count || focus_has_no_frame(ticker);
    if (fatal_errno || ((is_due || is_in_doubt) && !process_is_current(process)))
        ticker->status = SAMPLER_TARGET_GONE;
    return ticker->status == SAMPLER_RUNNING;
}

static void announce_capture(Ticker *ticker, int64_t interval_ns)
{
    const Policy *policy = &ticker->capturer.policy;
    const CaptureInfo *announced = &ticker->announced;
    if (announced->method == policy->method && announced->interval_ns == interval_ns &&
        strcmp(announced->reason, policy->reason) == 0)
        return;
    CaptureRecord record = {.kind = FEED_CAPTURE,
                            .capture = {.method = policy->method,
                                        .known_states = ticker->publisher.known_states,
                                        .interval_ns = interval_ns}};
    memcpy(record.capture.reason, policy->reason, sizeof policy->reason);
    memcpy(record.capture.kernel_refusal, ticker->setup.settings->options.kernel_refusal.text,
           sizeof record.capture.kernel_refusal - 1);
    if (ring_write(&ticker->setup.feed->ring, &record, sizeof record))
        ticker->announced = record.capture;
}

static void tick(Ticker *ticker, int64_t now_ns, int64_t interval_ns, bool reads)
{
    SamplerSettings *settings = ticker->setup.settings;
    int64_t duration_ns = settings->options.duration_ns;
    if (duration_ns && !settings->deadline_ns)
        settings->deadline_ns = now_ns + duration_ns;
    if (duration_ns && now_ns >= settings->deadline_ns) {
        ticker->status = SAMPLER_DONE;
        return;
    }
    int64_t time_ns = (now_ns - settings->options.origin_ns) / NS_PER_US * NS_PER_US;
    time_ns = MAX(time_ns, ticker->time_ns + NS_PER_US);
    int64_t gap_ns = ticker->time_ns ? time_ns - ticker->time_ns : INT64_MAX;
    int64_t weight_ns = MIN(time_ns, pace_weight_ns(gap_ns, interval_ns));
    if (reads)
        ticker_read(ticker, now_ns, weight_ns);
    if (reads && !target_is_sound(ticker, now_ns))
        return;
    if (reads || interval_ns != ticker->announced.interval_ns)
        announce_capture(ticker, interval_ns);
    ticker_publish(ticker, now_ns, time_ns, weight_ns);
}

void ticker_tick(Ticker *ticker, int64_t now_ns, int64_t interval_ns)
{
    tick(ticker, now_ns, interval_ns, true);
}

void ticker_repeat(Ticker *ticker, int64_t now_ns, int64_t interval_ns)
{
    tick(ticker, now_ns, interval_ns, false);
}

bool ticker_is_settled(const Ticker *ticker)
{
    return !ticker->list_is_stale && !ticker->had_degraded && !ticker->roster.changed.count &&
           !ticker->setup.settings->native;
}

bool ticker_saw_python_run(const Ticker *ticker)
{
    return (ticker->focus.thread && ticker->focus.thread->activity.holds_gil) ||
           ticker->native.saw_thread_run;
}
