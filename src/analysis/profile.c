#include "analysis/profile.h"

#include "base/clock.h"

#define RECENT_NS (2 * NS_PER_S)
enum { BATCH = 128, MOST_RECENT_RUNS = 8192, SPARE_NODES = 4096, SPARE_SYMBOL_BYTES = 8 << 20 };

static TimeSum time_sum_of(States states, int64_t count, int64_t weight_ns)
{
    return (TimeSum){.ns[MEASURE_TIME] = weight_ns,
                     .ns[MEASURE_CPU] = states & STATE_ON_CPU ? weight_ns : 0,
                     .count = count};
}

static void count_slice(void *self, const Slice *slice, int sign)
{
    (void)slice;
    Profile *profile = self;
    StackTime batch[BATCH];
    size_t batched = 0;
    for (Samples samples; lens_next(profile->window.lens, &samples);) {
        if (batched == BATCH) {
            stack_tree_add_all(&profile->changes, profile->symbols, batch, batched);
            batched = 0;
        }
        int64_t count = sign * (int64_t)samples.count;
        int64_t weight_ns = sign * samples.weight_ns;
        TimeSum time = samples.waiting ? (TimeSum){.ns[MEASURE_WAITING] = weight_ns, .count = count}
                                       : time_sum_of(samples.states, count, weight_ns);
        batch[batched++] = (StackTime){samples.stack, time};
    }
    stack_tree_add_all(&profile->changes, profile->symbols, batch, batched);
}

static void count_evicted(void *self, const Samples *samples, int sign)
{
    Profile *profile = self;
    TimeSum time =
        time_sum_of(samples->states, sign * (int64_t)samples->count, sign * samples->weight_ns);
    stack_tree_add(&profile->changes, profile->symbols, samples->stack, &time);
}

/* It is counted anew at each update, so at a high rate it is shorter. */
static int64_t recent_length_ns(const Window *window)
{
    int64_t length_ns = MIN(RECENT_NS, (window->end_ns - window->start_ns) / 4);
    int64_t runs = 0;
    for (size_t at = 0; at < window->slices.count; at++)
        if (window->slices.items[at].segment->end_ns > window->end_ns - length_ns)
            runs += (int64_t)window->slices.items[at].segment->runs.count;
    return runs > MOST_RECENT_RUNS ? length_ns * MOST_RECENT_RUNS / runs : length_ns;
}

static void count_recent(void *self, const Slice *slice, int sign)
{
    (void)slice, (void)sign;
    Profile *profile = self;
    for (Samples samples; lens_next(profile->window.lens, &samples) && !samples.waiting;) {
        TimeSum time = time_sum_of(samples.states, samples.count, samples.weight_ns);
        stack_tree_add(&profile->recent, profile->symbols, samples.stack, &time);
    }
}

/* The tree and a lens's own table only grow, also with what has long left the window. */
static bool is_wasteful(const void *self)
{
    const Profile *profile = self;
    return (int64_t)profile->stacks.nodes.count > 2 * profile->used_nodes + SPARE_NODES ||
           (profile->symbols != profile->window.symbols &&
            symbols_size_bytes(profile->symbols) >
                2 * profile->fresh_symbol_bytes + SPARE_SYMBOL_BYTES);
}

static void take_changes(Profile *profile)
{
    stack_tree_sum(&profile->changes);
    if (profile->stacks.nodes.count) {
        profile->used_nodes += stack_tree_merge(&profile->stacks, &profile->changes);
        return;
    }
    StackTree empty = profile->stacks;
    profile->stacks = profile->changes;
    profile->changes = empty;
    profile->used_nodes = (int64_t)profile->stacks.nodes.count;
    profile->window.serial++;
}

static LensOptions narrow(const LensOptions *asked)
{
    LensOptions options = *asked;
    options.fold_tasks = true;
    return options;
}

static LensOptions narrow_to_all_code(const LensOptions *asked)
{
    LensOptions options = narrow(asked);
    options.own_code = false;
    return options;
}

static void begin(void *self)
{
    Profile *profile = self;
    profile->symbols = lens_symbols(profile->window.lens);
    stack_tree_clear(&profile->changes);
}

static void finish(void *self)
{
    Profile *profile = self;
    take_changes(profile);
    profile->total = stack_tree_total(&profile->stacks);
    int64_t end_ns = profile->window.end_ns;
    int64_t length_ns = recent_length_ns(&profile->window);
    stack_tree_clear(&profile->recent);
    if (length_ns)
        window_count_part(&profile->window, end_ns - length_ns, end_ns, count_recent, profile);
    stack_tree_sum(&profile->recent);
    if (!profile->fresh_symbol_bytes)
        profile->fresh_symbol_bytes = symbols_size_bytes(profile->symbols);
}

static void clear(void *self)
{
    Profile *profile = self;
    stack_tree_done(&profile->stacks);
    stack_tree_done(&profile->changes);
    stack_tree_done(&profile->recent);
}

const StatisticType PROFILE_STATISTIC = {
    .size_bytes = sizeof(Profile),
    .narrow = narrow,
    .skips_ends = true,
    .begin = begin,
    .count = count_slice,
    .count_evicted = count_evicted,
    .finish = finish,
    .is_wasteful = is_wasteful,
    .clear = clear,
};

const StatisticType FULL_PROFILE_STATISTIC = {
    .size_bytes = sizeof(Profile),
    .narrow = narrow_to_all_code,
    .skips_ends = true,
    .begin = begin,
    .count = count_slice,
    .count_evicted = count_evicted,
    .finish = finish,
    .is_wasteful = is_wasteful,
    .clear = clear,
};
