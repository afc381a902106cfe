#include "analysis/episodes/episode_log.h"

#include "model/projection.h"

enum {
    MOST_EPISODES = 2000,
    MOST_ALIKE = 100,
    MOST_ALIKE_LISTED = 20,
    TABLE_BYTES = 4 << 20,
    /* A sort is routine when there are this many, and they take this share of the run. */
    ROUTINE_COUNT = 5,
    ROUTINE_PERCENT = 5,
    ROUTINE_OUTLIER = 3, /* times their mean size, for one of them to be listed all the same */
};

#define SMALLEST_PILE_UP 2.5 /* threads, more than usual */
#define STARVED_SHARE 0.75   /* of a burst, from which it is only a wait for a CPU */

static FunctionId culprit_of(const Symbols *symbols, const Episode *episode)
{
    bool has_own_culprit = episode->kind != EPISODE_CPU_WAIT && !episode->wait;
    return has_own_culprit ? symbols_frame(symbols, episode->blamed)->function : 0;
}

static bool are_alike(const Symbols *symbols, const Episode *left, const Episode *right)
{
    return left->kind == right->kind && left->wait == right->wait &&
           culprit_of(symbols, left) == culprit_of(symbols, right);
}

static int64_t overlap_ns(const Episode *left, const Episode *right)
{
    return MIN(left->end_ns, right->end_ns) - MAX(left->start_ns, right->start_ns);
}

static bool are_together(const Episode *left, const Episode *right)
{
    return !process_keys_equal(left->process, right->process) &&
           2 * overlap_ns(left, right) >= MIN(episode_length_ns(left), episode_length_ns(right));
}

static void join(Episode *into, const Episode *other)
{
    double share = (double)episode_length_ns(other);
    double own_share = (double)episode_length_ns(into);
    into->start_ns = MIN(into->start_ns, other->start_ns);
    into->end_ns = MAX(into->end_ns, other->end_ns);
    double whole = (double)episode_length_ns(into);
    if (into->kind != EPISODE_PILE_UP) {
        own_share = into->process_count;
        share = other->process_count;
        whole = own_share + share;
    }
    into->level = (own_share * into->level + share * other->level) / whole;
    into->usual_level = (own_share * into->usual_level + share * other->usual_level) / whole;
    into->process_count += other->process_count;
    into->unfinished |= other->unfinished;
    into->throttled |= other->throttled;
    into->tid = into->thread_name = 0;
}

void episode_log_add(Episodes *log, Episode episode)
{
    Episode *smallest_alike = NULL;
    Episode *shortest = NULL;
    size_t alike_count = 0;
    for (size_t at = 0; at < log->list.count; at++) {
        Episode *other = &log->list.items[at];
        if (!shortest || episode_length_ns(other) < episode_length_ns(shortest))
            shortest = other;
        if (!are_alike(log->symbols, other, &episode))
            continue;
        if (are_together(other, &episode)) {
            join(other, &episode);
            return;
        }
        alike_count++;
        if (!smallest_alike || episode_size(other) < episode_size(smallest_alike))
            smallest_alike = other;
    }
    /* The newest always stays for now, since other processes may yet join it. */
    if (alike_count >= MOST_ALIKE)
        *smallest_alike = episode;
    else if (shortest && log->list.count >= MOST_EPISODES)
        *shortest = episode;
    else
        vec_push(&log->list, episode);
}

static StringId copy_string(const Symbols *from, Symbols *to, StringId id)
{
    return symbols_intern_string(to, symbols_string(from, id));
}

void episode_log_compact(Episodes *log)
{
    if (log->symbols && symbols_size_bytes(log->symbols) < TABLE_BYTES + 16384 * log->list.count)
        return;
    Symbols *symbols = symbols_new_roomy(TABLE_BYTES / 16);
    Projection projection = {0};
    for (size_t at = 0; at < log->list.count; at++) {
        Episode *episode = &log->list.items[at];
        projection_aim(&projection, log->symbols, symbols);
        episode->stack = projection_stack(&projection, episode->stack);
        episode->blamed = episode->blamed ? projection_frame(&projection, episode->blamed) : 0;
        episode->wait = copy_string(log->symbols, symbols, episode->wait);
        episode->thread_name = copy_string(log->symbols, symbols, episode->thread_name);
    }
    projection_done(&projection);
    symbols_free(log->symbols);
    log->symbols = symbols;
}

/* A freeze is a burst of CPU too, and so is a thread that is always ready and seldom run. */
static bool is_explained(const Episodes *log, const Episode *burst)
{
    for (size_t at = 0; at < log->list.count; at++) {
        const Episode *other = &log->list.items[at];
        bool explains =
            other->kind == EPISODE_GIL_FREEZE ||
            (other->kind == EPISODE_CPU_WAIT && other->level >= STARVED_SHARE * burst->level &&
             symbols_frame(log->symbols, other->blamed)->function ==
                 symbols_frame(log->symbols, burst->blamed)->function);
        if (explains &&
            (process_keys_equal(other->process, burst->process) || other->process_count > 1) &&
            2 * overlap_ns(other, burst) >= episode_length_ns(burst))
            return true;
    }
    return false;
}

static bool could_stand_out(const Episodes *log, const Episode *episode, int64_t run_ns)
{
    if (episode->kind == EPISODE_GIL_FREEZE)
        return true;
    if (episode->kind == EPISODE_PILE_UP &&
        episode->level < episode->usual_level + SMALLEST_PILE_UP)
        return false;
    return 2 * episode_length_ns(episode) <= run_ns &&
           (episode->kind != EPISODE_CPU_BURST || !is_explained(log, episode));
}

/* Sets its `alike_count`. */
static bool stands_out(const Episodes *all, Episode *episode, int64_t run_ns)
{
    size_t larger_count = 0;
    double sizes = 0;
    double lengths_ns = 0;
    for (size_t at = 0; at < all->list.count; at++) {
        const Episode *other = &all->list.items[at];
        if (!are_alike(all->symbols, other, episode))
            continue;
        episode->alike_count++;
        larger_count += episode_size(other) != episode_size(episode)
                            ? episode_size(other) > episode_size(episode)
                            : other->start_ns < episode->start_ns;
        sizes += episode_size(other);
        lengths_ns += (double)episode_length_ns(other);
    }
    bool is_routine =
        episode->alike_count >= MOST_ALIKE || (episode->alike_count >= ROUTINE_COUNT &&
                                               100 * lengths_ns > ROUTINE_PERCENT * (double)run_ns);
    return larger_count < MOST_ALIKE_LISTED &&
           (!is_routine || episode->kind == EPISODE_GIL_FREEZE ||
            episode_size(episode) * episode->alike_count >= ROUTINE_OUTLIER * sizes);
}

static int compare_oldest_first(const void *left_item, const void *right_item)
{
    const Episode *left = left_item;
    const Episode *right = right_item;
    int order = COMPARE(left->start_ns, right->start_ns);
    return order ? order : COMPARE(left->kind, right->kind);
}

void episode_log_select(Episodes *log, int64_t run_ns)
{
    Episodes possible = {.symbols = log->symbols};
    for (size_t at = 0; at < log->list.count; at++)
        if (could_stand_out(log, &log->list.items[at], run_ns))
            vec_push(&possible.list, log->list.items[at]);
    log->list.count = 0;
    for (size_t at = 0; at < possible.list.count; at++) {
        Episode episode = possible.list.items[at];
        if (stands_out(&possible, &episode, run_ns))
            vec_push(&log->list, episode);
    }
    vec_done(&possible.list);
    vec_sort(&log->list, compare_oldest_first);
}
