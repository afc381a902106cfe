#include "sampler/reader.h"

#include "base/clock.h"

enum { SAME_CALLERS_READS = 8, NEW_CODE_ATTEMPTS = 4 };

void reader_begin_tick(Reader *reader)
{
    reader->tick++;
    reader->parked = NULL;
    reader->results = (ReadResults){0};
    for (size_t at = 0; at < reader->roster->interpreters.count; at++) {
        SampledInterpreter *interpreter = reader->roster->interpreters.items[at];
        interpreter->before = interpreter->reading.state;
    }
}

static ReadRequest request_for(const Reader *reader, SampledThread *thread, bool is_focus)
{
    const Roster *roster = reader->roster;
    ThreadReading *reading = &thread->reading;
    SampledThread *outermost = thread_outermost(thread);
    bool holds_gil = thread->activity.holds_gil;
    bool wants_native = reader->decoder->stacker.native && outermost->identity.handle.tid;
    return (ReadRequest){
        .entry = &reading->state.entry,
        .previous = &reading->stack.chain,
        .history = &reading->history,
        .began_ns = reader->clock_ns(),
        .thread = &outermost->identity.handle,
        .own_tid = outermost->identity.own_tid,
        .pthread_id = outermost->reading.state.entry.pthread_id,
        .gil_alias = holds_gil && roster_holds_gil(roster, thread)
                         ? thread->interpreter->reading.state.last_holder
                         : reading->state.entry.address,
        .interpreter = &thread->interpreter->reading,
        .interpreters = roster->readings.items,
        .is_focus = is_focus,
        .may_be_running = is_focus || wants_native ||
                          (!roster_has_one_gil(roster) &&
                           (holds_gil || thread->activity.kernel_state == THREAD_RUNNING)),
        .has_same_callers = reading->same_callers_reads >= SAME_CALLERS_READS,
        .was_asleep = thread->activity.kernel_state == THREAD_ASLEEP,
        .sleeps_with_gil = holds_gil && thread->activity.kernel_state == THREAD_ASLEEP,
        .native = wants_native ? &reading->native.history : NULL,
    };
}

void reader_note_link(Reader *reader, SampledThread *thread, Address next)
{
    reader->results.list_changed |= next != thread->reading.state.entry.next;
    thread->reading.state.entry.next = next;
}

static void accept(Reader *reader, SampledThread *thread, const Observation *observation)
{
    ThreadReading *reading = &thread->reading;
    ReadResults *results = &reader->results;
    reader_note_link(reader, thread, observation->state.entry.next);
    /* A thread that has lost its last frame is about to leave the list. */
    results->list_changed |= !observation->python->count && reading->stack.chain.count;
    bool moved = decoder_decode(reader->decoder, observation, reading);
    reading->moved = moved || (reading->moved && reading->tick == reader->tick);
    reading->tick = reader->tick;
    reading->unmoved_reads = reading->moved ? 0 : reading->unmoved_reads + 1;
    bool kept_callers = observation->ends == CHAIN_WHOLE && reading->stack.kept_callers;
    reading->same_callers_reads = kept_callers ? reading->same_callers_reads + 1 : 0;
    results->has_degraded |= thread_stack_needs_rereading(&reading->stack);
    results->needs_survey |= reading->running.needs_survey;
    results->proved_reads += observation->proof == PROOF_HELD;
    results->verified_reads += observation->proof == PROOF_VERIFIED;
    roster_mark_changed(reader->roster, thread);
}

/* Where libraries come and go, one that is confirmed after the copy may be back from a turn of
 * another. The next copy includes what was read late. */
static void decode_native(Reader *reader, const Observation *observation, ThreadReading *reading)
{
    NativeDecoder *decoder = &reader->decoder->native;
    const Prefetch *prefetch = &reader->capturer->copier.prefetch;
    size_t late_reads = prefetch->late.count;
    native_decode(decoder, &observation->native, observation->memory, &reading->stack,
                  &reading->native);
    reading->native.met_new_code |=
        prefetch->late.count != late_reads && unwinder_has_seen_unloading(decoder->unwinder);
}

static void read_once(Reader *reader, SampledThread *thread, const ReadRequest *request)
{
    Observation observation = capturer_collect(reader->capturer, request);
    FrameChain none = {0};
    if (observation.proof == PROOF_UNREADABLE) {
        /* If it has ended, the listing will say so before the tick is published. */
        observation.state = thread->reading.state;
        observation.python = &none;
        observation.ends = CHAIN_LACKS_LEAF;
    }
    thread->reading.is_gone = observation.proof == PROOF_THREAD_GONE;
    reader->results.list_changed |= observation.proof <= PROOF_UNREADABLE;
    if (!thread->reading.is_gone)
        accept(reader, thread, &observation);
    vec_done(&none);
    capturer_resume(reader->capturer);
    thread->reading.native.met_new_code = false;
    if (request->native && !observation.native_is_unchanged)
        decode_native(reader, &observation, &thread->reading);
    else if (!request->native)
        thread->reading.native.is_read = thread->reading.native.has_registers = false;
    capturer_release(reader->capturer);
}

/* New code is loaded after the frames were copied, and proves nothing of a call that has ended by
 * then. The next reading finds it loaded. */
static void read_thread(Reader *reader, SampledThread *thread, bool is_focus)
{
    NativeStack *native = &thread->reading.native;
    for (int attempt = 0; attempt < NEW_CODE_ATTEMPTS && !thread->reading.is_gone; attempt++) {
        ReadRequest request = request_for(reader, thread, is_focus);
        request.interpreter_count = is_focus && !attempt ? reader->roster->readings.count : 0;
        read_once(reader, thread, &request);
        if (!thread->reading.stack.met_new_code && !native->met_new_code)
            return;
    }
    if (native->met_new_code) {
        native->has_registers = false;
        native->flaws = FLAW(BROKEN_UNWIND);
    }
}

bool reader_has_read(const Reader *reader, const SampledThread *thread)
{
    return thread->reading.tick == reader->tick || thread->reading.is_gone ||
           thread == reader->parked;
}

void reader_read(Reader *reader, SampledThread *thread)
{
    if (thread && !reader_has_read(reader, thread))
        read_thread(reader, thread, false);
}

void reader_read_focus(Reader *reader, SampledThread *thread)
{
    read_thread(reader, thread, true);
}

void reader_read_again(Reader *reader, SampledThread *thread)
{
    read_thread(reader, thread, false);
}
