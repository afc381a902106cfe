#include "sampler/nesting.h"

/* Some interpreters have one thread state, which any thread may borrow without leaving its id.
 * Frames this close on a C stack are of one thread. */
enum { NESTED_CALL_BYTES = 64 << 10 };

typedef struct {
    SampledThread *thread;
    pid_t tid;
    Address c_stack; /* 0 when unknown */
} Entry;

static int compare_c_stacks(const void *left, const void *right)
{
    return COMPARE(((const Entry *)right)->c_stack, ((const Entry *)left)->c_stack);
}

/* By thread, and then from the outermost in. C stacks grow downwards; and where none is known, an
 * interpreter is entered from the one that made it. */
static int compare_nesting(const void *left, const void *right)
{
    const Entry *a = left;
    const Entry *b = right;
    if (a->tid != b->tid)
        return COMPARE(a->tid, b->tid);
    if (a->c_stack && b->c_stack)
        return COMPARE(b->c_stack, a->c_stack);
    return COMPARE(a->thread->interpreter->entry.id, b->thread->interpreter->entry.id);
}

static bool is_nested(const Entry *outer, const Entry *inner)
{
    return inner->tid && inner->tid == outer->tid &&
           inner->thread->interpreter != outer->thread->interpreter;
}

/* Before 3.11 no C stack is known. A borrowed thread state has its maker's id, and is run by a
 * thread that is in the call which borrows. Returns its id, or 0 if several could be it. */
static pid_t find_borrower(const Roster *roster, const Symbols *symbols, const SampledThread *inner)
{
    pid_t maker = inner->identity.handle.tid;
    pid_t borrower = 0;
    size_t caller_count = 0;
    bool maker_is_elsewhere = false;
    for (size_t at = 0; at < roster->threads.count; at++) {
        const SampledThread *outer = roster->threads.items[at];
        bool is_maker = outer->identity.handle.tid == maker;
        if (outer->interpreter->entry.id >= inner->interpreter->entry.id)
            continue;
        if (!thread_state_is_borrowed_by(symbols_string(symbols, outer->reading.callee))) {
            maker_is_elsewhere |= is_maker;
        } else if (is_maker) {
            return maker;
        } else {
            borrower = outer->identity.handle.tid;
            caller_count++;
        }
    }
    return !maker_is_elsewhere || !caller_count ? maker : caller_count == 1 ? borrower : 0;
}

static void link_all(Roster *roster, const Symbols *symbols)
{
    VEC(Entry) entries = {0};
    for (size_t at = 0; at < roster->threads.count; at++) {
        SampledThread *thread = roster->threads.items[at];
        const ThreadReading *reading = &thread->reading;
        Entry entry = {thread, thread->identity.handle.tid,
                       thread_c_stack_address(&reading->state, &reading->stack.chain)};
        if (!entry.c_stack && reading->stack.chain.count && thread->interpreter->entry.id)
            entry.tid = find_borrower(roster, symbols, thread);
        vec_push(&entries, entry);
    }
    vec_sort(&entries, compare_c_stacks);
    for (Entry *entry = entries.items + 1; entry < entries.items + entries.count; entry++)
        if (entry->c_stack && entry[-1].c_stack - entry->c_stack < NESTED_CALL_BYTES &&
            entry->thread->interpreter->entry.id > entry[-1].thread->interpreter->entry.id)
            entry->tid = entry[-1].tid;
    vec_sort(&entries, compare_nesting);
    for (size_t at = 0; at < entries.count; at++) {
        const Entry *entry = &entries.items[at];
        ThreadNesting nesting = {
            at && is_nested(entry - 1, entry) ? entry[-1].thread : NULL,
            at + 1 < entries.count && is_nested(entry, entry + 1) ? entry[1].thread : NULL,
        };
        if (memcmp(&nesting, &entry->thread->nesting, sizeof nesting) != 0)
            roster_mark_changed(roster, entry->thread);
        entry->thread->nesting = nesting;
    }
    vec_done(&entries);
}

void nesting_update(Roster *roster, const Symbols *symbols)
{
    bool has_moved = false;
    for (size_t at = 0; roster->interpreters.count > 1 && at < roster->changed.count; at++) {
        const SampledThread *thread = roster->changed.items[at];
        has_moved |= thread->reading.same_callers_reads == 0 || !thread->activity.probed_ns;
    }
    if (has_moved)
        link_all(roster, symbols);
}

void nesting_forget(Roster *roster, SampledThread *thread)
{
    SampledThread *outer = thread->nesting.outer;
    SampledThread *inner = thread->nesting.inner;
    if (outer)
        outer->nesting.inner = inner;
    if (inner)
        inner->nesting.outer = outer;
    SampledThread *left = outer ? outer : inner;
    if (left && roster_find(roster, left->reading.state.entry.address) == left)
        roster_mark_changed(roster, left);
}
