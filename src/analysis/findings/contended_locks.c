/* Locks for which threads or tasks keep queuing, and the line that holds each longest. */
#include "analysis/findings/finder.h"
#include "analysis/waits.h"
#include "model/wait_text.h"

#define SHORTEST_WINDOW_NS NS_PER_S

/* Waiting, on average. A Lock whose holder is never seen may be one thread's way to be woken. */
static const double WAITERS = 0.5, WAITERS_WITHOUT_HOLDER = 1.5, CRITICAL_WAITERS = 4;

typedef struct MAP_KEY {
    ProcessKey process;
    uint64_t object;
} LockKey;

typedef struct {
    int64_t waited_ns;
    int64_t explained_ns; /* of that, with the holder's line known */
    int64_t held_ns, part_ns;
    FrameId held_at;
    WaitPart part; /* the one with the most time */
    bool has_holder, is_hung;
} Lock;

typedef MAP(LockKey, Lock) Locks;

static Locks sum_locks(const Symbols *symbols, const WaitTable *table)
{
    Locks locks = {0};
    MAP(uint64_t, int64_t) held = {0}; /* by lock and line */
    for (size_t at = 0; at < table->parts.count; at++) {
        WaitPart part = table->parts.items[at].key;
        int64_t time_ns = table->parts.items[at].value;
        const Wait *wait = symbols_wait(symbols, part.wait);
        if (wait->kind != WAIT_LOCK || !wait->object || wait->flags & (WAIT_IDLE | WAIT_DEADLOCKED))
            continue;
        uint32_t number = map_number(&locks, (LockKey){part.process, wait->object});
        Lock *lock = &locks.items[number].value;
        lock->waited_ns += time_ns;
        lock->has_holder |= wait->holder != 0;
        if (time_ns > lock->part_ns) {
            lock->part_ns = time_ns;
            lock->part = part;
        }
        if (!wait->held_at)
            continue;
        lock->explained_ns += time_ns;
        int64_t held_ns = *map_slot(&held, pair_key(number, wait->held_at)) += time_ns;
        if (held_ns > lock->held_ns) {
            lock->held_ns = held_ns;
            lock->held_at = wait->held_at;
        }
    }
    map_done(&held);
    return locks;
}

/* One long wait is a hang, and not contention. */
static void mark_hung(const Finder *finder, Locks *locks, int64_t length_ns)
{
    WaitingList list = {0};
    for (size_t process = 0; locks->count && process < finder->window->ends.count; process++) {
        waiting_list(&finder->window->ends.items[process], &list);
        for (const Waiting *one = list.items; one && one < list.items + list.count; one++) {
            uint64_t object = symbols_wait(finder->symbols, one->part.wait)->object;
            Lock *lock = map_find(locks, (LockKey){one->part.process, object});
            if (lock)
                lock->is_hung |=
                    one->waited_ns >= length_ns / 2 ||
                    wait_rank(finder->symbols, one->part.wait, one->waited_ns) == RANK_STUCK;
        }
    }
    vec_done(&list);
}

static void report(Finder *finder, const Lock *lock, double waiters)
{
    const Symbols *symbols = finder->symbols;
    Finding finding = {.kind = "contended lock",
                       .severity =
                           waiters >= CRITICAL_WAITERS ? SEVERITY_CRITICAL : SEVERITY_WARNING,
                       .score = 1 + waiters / (1 + waiters),
                       .evidence = EVIDENCE_WAITS,
                       .process = lock->part.process};
    Phrase name =
        phrase_of_name(symbols_string(symbols, symbols_wait(symbols, lock->part.wait)->on));
    const char *who = lock->part.is_task ? "tasks" : "threads";
    FrameId line = wait_part_line(symbols, &lock->part);
    if (lock->held_at)
        finder_add(finder, finding, lock->held_at,
                   "%.1f %s wait for lock %s on average, and %s holds it for %.0f%% of their wait.",
                   waiters, who, name.text, finder_place(finder, lock->held_at).text,
                   percent_of(lock->held_ns, lock->explained_ns));
    else
        finder_add(finder, finding, line,
                   "%.1f %s wait for lock %s on average, most in %s. The line that holds it is "
                   "unknown.",
                   waiters, who, name.text, finder_place(finder, line).text);
}

void find_contended_locks(Finder *finder)
{
    const WaitTable *table = finder_get(finder, &WAITS_STATISTIC);
    int64_t length_ns = table->window.end_ns - table->window.start_ns;
    if (length_ns < SHORTEST_WINDOW_NS || !table->parts.count)
        return;
    finder_checked(finder, "lock contention");
    Locks locks = sum_locks(finder->symbols, table);
    mark_hung(finder, &locks, length_ns);
    for (size_t at = 0; at < locks.count; at++) {
        const Lock *lock = &locks.items[at].value;
        double waiters = (double)lock->waited_ns / (double)length_ns;
        if (!lock->is_hung && waiters >= (lock->has_holder ? WAITERS : WAITERS_WITHOUT_HOLDER))
            report(finder, lock, waiters);
    }
    map_done(&locks);
}
