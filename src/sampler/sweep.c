/* Finding which of many parked threads have moved, with one system call for hundreds of them. */
#include "sampler/watch.h"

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
static void add_ranges(Watch *watch, const WatchedThread *thread)
{
    const Layout *layout = &watch->runtime.layout;
    size_t header_bytes = frame_header_bytes(layout);
    vec_push(&watch->ranges, (Range){.address = thread->state.entry.address,
                                     .size_bytes = thread_state_bytes(layout)});
    size_t first = watch->ranges.count;
    for (size_t at = 0; at < thread->stack.chain.count; at++) {
        const RawFrame *frame = &thread->stack.chain.items[at];
        Range *last = vec_last(&watch->ranges);
        if (frame->owner == OWNER_ENTRY)
            continue;
        if (watch->ranges.count > first &&
            frame->address - last->address < last->size_bytes + JOIN_GAP_BYTES)
            last->size_bytes = MAX(last->size_bytes, frame->address + header_bytes - last->address);
        else
            vec_push(&watch->ranges,
                     (Range){.address = frame->address, .size_bytes = header_bytes});
    }
}

/* Takes the thread's ranges from `*next`, in the order that add_ranges() gave them. */
static bool is_unmoved(Watch *watch, WatchedThread *thread, const Range **next)
{
    const Layout *layout = &watch->runtime.layout;
    const Range *range = (*next)++;
    const Range *first = *next;
    ThreadState state = thread_state_decode(layout, range->address, range->into);
    bool same = range->ok && thread_state_same(&state, &thread->state);
    if (same && state.entry.next != thread->state.entry.next) {
        thread->state.entry.next = state.entry.next;
        watch->list_is_stale = true;
    }
    for (size_t at = 0; at < thread->stack.chain.count; at++) {
        const RawFrame *known = &thread->stack.chain.items[at];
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
static bool needs_full_read(const Watch *watch, const WatchedThread *thread)
{
    return watch->threads.count <= FEW_THREADS || thread->running.states ||
           thread->state.is_attached;
}

static bool is_unread(const Watch *watch, const WatchedThread *thread)
{
    return thread->read_tick != watch->tick && !thread->is_gone;
}

void sweep_threads(Watch *watch)
{
    if (watch->swept_tick == watch->tick)
        return;
    watch->swept_tick = watch->tick;
    WatchedThread **threads = watch->threads.items;
    for (size_t at = 0; at < watch->threads.count; at++)
        if (needs_full_read(watch, threads[at]))
            reader_read_thread(watch, threads[at]);

    for (size_t first = 0, end = 0; first < watch->threads.count; first = end) {
        watch->ranges.count = 0;
        for (; end < watch->threads.count && watch->ranges.count < BATCH_RANGES; end++)
            if (is_unread(watch, threads[end]))
                add_ranges(watch, threads[end]);
        if (watch->ranges.count == 0)
            continue;
        memory_read_packed(watch->memory, watch->ranges.items, watch->ranges.count, &watch->bytes);
        const Range *next = watch->ranges.items;
        for (size_t at = first; at < end; at++)
            if (is_unread(watch, threads[at]) && !is_unmoved(watch, threads[at], &next))
                reader_read_thread(watch, threads[at]);
    }
}

/* The position that is `step` places along the way outwards from `centre`, to each side in turn. */
static size_t outwards(size_t centre, size_t step, size_t count)
{
    return (centre + (step % 2 ? count - (step + 1) / 2 : step / 2)) % count;
}

typedef enum { ROUND_LIVELY, ROUND_NEVER_RAN, ROUND_REST, ROUND_COUNT } SearchRound;

static SearchRound round_of(const WatchedThread *thread)
{
    if (thread->is_lively)
        return ROUND_LIVELY;
    return thread->active_ns ? ROUND_REST : ROUND_NEVER_RAN;
}

/* Looks at one word of each thread's state, the top of its stack. Returns how many have moved. */
static uint64_t search_batch(Watch *watch, const size_t *positions, size_t count)
{
    const Layout *layout = &watch->runtime.layout;
    bool has_chunks = layout->thread.chunk_top != ABSENT;
    Address offset = (Address)(has_chunks ? layout->thread.chunk_top : layout->thread.frame);
    Address tops[SEARCH_BATCH];
    Range ranges[SEARCH_BATCH];
    for (size_t at = 0; at < count; at++)
        ranges[at] = (Range){watch->threads.items[positions[at]]->state.entry.address + offset,
                             &tops[at], sizeof *tops, false};
    watch->memory->read(watch->memory, ranges, count);
    uint64_t found = 0;
    for (size_t at = 0; at < count; at++) {
        WatchedThread *thread = watch->threads.items[positions[at]];
        const StackTop *top = &thread->state.top;
        if (ranges[at].ok && tops[at] == (has_chunks ? top->chunk_top : top->newest))
            continue;
        bool was_whole = thread->stack.ends == CHAIN_WHOLE;
        reader_read_thread(watch, thread);
        if (was_whole && thread->moved && !thread->is_gone) {
            watch->search_cursor = positions[at];
            found++;
        }
    }
    return found;
}

/* Either the same few threads run again, or many take one turn each, often in the order in which
 * they were made. */
static uint64_t find_movers(Watch *watch, uint64_t sought)
{
    size_t count = watch->threads.count;
    size_t centre = watch->search_cursor;
    uint64_t found = 0;
    for (SearchRound round = 0; round < ROUND_COUNT; round++) {
        size_t positions[SEARCH_BATCH];
        size_t batched = 0;
        for (size_t step = 0; step < count && found < sought; step++) {
            size_t position = outwards(centre, step, count);
            const WatchedThread *thread = watch->threads.items[position];
            if (round_of(thread) == round && is_unread(watch, thread))
                positions[batched++] = position;
            if (batched == SEARCH_BATCH || (batched && step + 1 == count)) {
                found += search_batch(watch, positions, batched);
                batched = 0;
            }
        }
    }
    return found;
}

/* A thread that took the GIL while we searched could have been counted in another's place. */
static bool gil_stood_still(Watch *watch)
{
    const WatchedInterpreter *interpreter = watch->interpreters.items[0];
    InterpreterState state;
    return interpreter_state_read(&watch->runtime.layout, watch->memory, interpreter->entry.address,
                                  interpreter->gil, &state) &&
           state.switch_number == interpreter->now.switch_number;
}

void sweep_for_holders(Watch *watch, uint64_t sought)
{
    if (watch->search_rest) {
        watch->search_rest--;
    } else if (watch->threads.count > SEARCH_BATCH && sought <= MOST_SOUGHT) {
        /* It fails where threads come back to the stack that they left, so it is tried ever less.
         */
        bool found_all = find_movers(watch, sought) >= sought;
        watch->search_rest = found_all ? 0 : watch->search_failures;
        watch->search_failures =
            found_all ? 0 : MIN(watch->search_failures + 1, LONGEST_SEARCH_REST);
        if (found_all && gil_stood_still(watch))
            return;
    }
    sweep_threads(watch);
}
