#include "sampler/sweep.h"

enum {
    FEW_THREADS = 8, /* these are simply read */
    BATCH_RANGES = 512,
    JOIN_GAP_BYTES = 1024,
    SEARCH_BATCH = 32,
    MOST_SOUGHT = 32,
    LONGEST_SEARCH_REST = 16, /* sweeps */
};

/* Adds the thread state and the frames, joining frames that lie close. Entry frames are left out:
 * they cannot change unless their neighbours do. */
static void add_ranges(Sweeper *sweeper, const Layout *layout, const SampledThread *thread)
{
    size_t header_bytes = frame_header_bytes(layout);
    vec_push(&sweeper->ranges, (Range){.address = thread->reading.state.entry.address,
                                       .size_bytes = thread_state_bytes(layout)});
    size_t first = sweeper->ranges.count;
    for (size_t at = 0; at < thread->reading.stack.chain.count; at++) {
        const RawFrame *frame = &thread->reading.stack.chain.items[at];
        Range *last = vec_last(&sweeper->ranges);
        if (frame->owner == OWNER_ENTRY)
            continue;
        if (sweeper->ranges.count > first &&
            frame->address - last->address < last->size_bytes + JOIN_GAP_BYTES)
            last->size_bytes = MAX(last->size_bytes, frame->address + header_bytes - last->address);
        else
            vec_push(&sweeper->ranges,
                     (Range){.address = frame->address, .size_bytes = header_bytes});
    }
}

/* Takes the thread's ranges from `*next`, in the order that add_ranges() gave them. */
static bool is_unmoved(Reader *reader, SampledThread *thread, const Range **next)
{
    const Layout *layout = &reader->roster->runtime->layout;
    const Range *range = (*next)++;
    const Range *first = *next;
    ThreadState state = thread_state_decode(layout, range->address, range->into);
    bool same = range->ok && thread_state_same(&state, &thread->reading.state);
    if (same)
        reader_note_link(reader, thread, state.entry.next);
    for (size_t at = 0; at < thread->reading.stack.chain.count; at++) {
        const RawFrame *known = &thread->reading.stack.chain.items[at];
        if (known->owner == OWNER_ENTRY)
            continue;
        if (*next == first || known->address - range->address >= range->size_bytes)
            range = (*next)++;
        const char *copy = (const char *)range->into + (known->address - range->address);
        same = same && range->ok && frame_is_as_known(layout, copy, known);
    }
    return same;
}

/* Equal frames would not show that a loop has turned. */
static bool needs_full_read(const Roster *roster, const SampledThread *thread)
{
    return roster->threads.count <= FEW_THREADS || thread->reading.running.states ||
           thread->reading.state.is_attached;
}

void sweep_threads(Sweeper *sweeper, Reader *reader)
{
    const Roster *roster = reader->roster;
    if (sweeper->swept_tick == reader->tick)
        return;
    sweeper->swept_tick = reader->tick;
    SampledThread **threads = roster->threads.items;
    for (size_t at = 0; at < roster->threads.count; at++)
        if (needs_full_read(roster, threads[at]))
            reader_read(reader, threads[at]);

    for (size_t first = 0, end = 0; first < roster->threads.count; first = end) {
        sweeper->ranges.count = 0;
        for (; end < roster->threads.count && sweeper->ranges.count < BATCH_RANGES; end++)
            if (!reader_has_read(reader, threads[end]))
                add_ranges(sweeper, &roster->runtime->layout, threads[end]);
        if (sweeper->ranges.count == 0)
            continue;
        memory_read_packed(roster->memory, sweeper->ranges.items, sweeper->ranges.count,
                           &sweeper->bytes);
        const Range *next = sweeper->ranges.items;
        for (size_t at = first; at < end; at++)
            if (!reader_has_read(reader, threads[at]) && !is_unmoved(reader, threads[at], &next))
                reader_read(reader, threads[at]);
    }
}

/* The position that is `step` places along the way outwards from `centre`, to each side in turn. */
static size_t outwards(size_t centre, size_t step, size_t count)
{
    return (centre + (step % 2 ? count - (step + 1) / 2 : step / 2)) % count;
}

typedef enum { ROUND_RECENT, ROUND_NEVER_RAN, ROUND_REST, ROUND_COUNT } SearchRound;

static SearchRound round_of(const SampledThread *thread)
{
    if (thread->activity.is_recent)
        return ROUND_RECENT;
    return thread->activity.active_ns ? ROUND_REST : ROUND_NEVER_RAN;
}

/* Looks at one word of each thread's state, the top of its stack. Returns how many have moved. */
static uint64_t search_batch(Sweeper *sweeper, Reader *reader, const size_t *positions,
                             size_t count)
{
    const Roster *roster = reader->roster;
    const Layout *layout = &roster->runtime->layout;
    Address tops[SEARCH_BATCH];
    Range ranges[SEARCH_BATCH];
    for (size_t at = 0; at < count; at++)
        ranges[at] = (Range){
            thread_top_address(layout, &roster->threads.items[positions[at]]->reading.state),
            &tops[at], sizeof *tops, false};
    roster->memory->read(roster->memory, ranges, count);
    uint64_t found = 0;
    for (size_t at = 0; at < count; at++) {
        SampledThread *thread = roster->threads.items[positions[at]];
        if (ranges[at].ok && tops[at] == thread_top_word(layout, &thread->reading.state))
            continue;
        bool was_whole = thread->reading.stack.ends == CHAIN_WHOLE;
        reader_read(reader, thread);
        if (was_whole && thread->reading.moved && !thread->reading.is_gone) {
            sweeper->search_cursor = positions[at];
            found++;
        }
    }
    return found;
}

/* Either the same few threads run again, or many take one turn each, often in the order in which
 * they were made. */
static uint64_t find_movers(Sweeper *sweeper, Reader *reader, uint64_t sought)
{
    const Roster *roster = reader->roster;
    size_t count = roster->threads.count;
    size_t centre = sweeper->search_cursor;
    uint64_t found = 0;
    for (SearchRound round = 0; round < ROUND_COUNT; round++) {
        size_t positions[SEARCH_BATCH];
        size_t batched = 0;
        for (size_t step = 0; step < count && found < sought; step++) {
            size_t position = outwards(centre, step, count);
            const SampledThread *thread = roster->threads.items[position];
            if (round_of(thread) == round && !reader_has_read(reader, thread))
                positions[batched++] = position;
            if (batched == SEARCH_BATCH || (batched && step + 1 == count)) {
                found += search_batch(sweeper, reader, positions, batched);
                batched = 0;
            }
        }
    }
    return found;
}

/* A thread that took the GIL while we searched could have been counted in another's place. */
static bool gil_stood_still(const Roster *roster)
{
    const InterpreterReading *reading = roster->readings.items[0];
    InterpreterState state;
    return interpreter_state_read(&roster->runtime->layout, roster->memory, reading->address,
                                  reading->gil, &state) &&
           state.switch_number == reading->state.switch_number;
}

void sweep_for_holders(Sweeper *sweeper, Reader *reader, uint64_t sought)
{
    const Roster *roster = reader->roster;
    if (sweeper->search_rest) {
        sweeper->search_rest--;
    } else if (roster->threads.count > SEARCH_BATCH && sought <= MOST_SOUGHT) {
        /* It fails where threads come back to the stack that they left, so it is tried ever less.
         */
        bool found_all = find_movers(sweeper, reader, sought) >= sought;
        sweeper->search_rest = found_all ? 0 : sweeper->search_failures;
        sweeper->search_failures =
            found_all ? 0 : MIN(sweeper->search_failures + 1, LONGEST_SEARCH_REST);
        if (found_all && gil_stood_still(roster))
            return;
    }
    sweep_threads(sweeper, reader);
}

void sweeper_done(Sweeper *sweeper)
{
    vec_done(&sweeper->ranges);
    vec_done(&sweeper->bytes);
}
