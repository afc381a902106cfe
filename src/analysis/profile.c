#include "analysis/profile.h"

#include "base/clock.h"

#define RECENT_NS (2 * NS_PER_S)
enum { BATCH = 128, MOST_RECENT_RUNS = 8192, SPARE_NODES = 4096, SPARE_SYMBOL_BYTES = 8 << 20 };

static Tally tally_of(States states, int64_t count, int64_t weight_ns)
{
    return (Tally){.ns[MEASURE_TIME] = weight_ns,
                   .ns[MEASURE_CPU] = states & STATE_ON_CPU ? weight_ns : 0,
                   .count = count};
}

static void count_slice(void *context, const Slice *slice, int sign)
{
    Profile *profile = context;
    StackTally batch[BATCH];
    size_t batched = 0;
    slice_enter(slice, profile->lens);
    for (Samples samples; lens_next(profile->lens, &samples);) {
        if (batched == BATCH) {
            stack_tree_add_all(&profile->changes, profile->symbols, batch, batched);
            batched = 0;
        }
        int64_t count = sign * (int64_t)samples.count;
        int64_t weight_ns = sign * samples.weight_ns;
        Tally tally = samples.waiting ? (Tally){.ns[MEASURE_WAITING] = weight_ns, .count = count}
                                      : tally_of(samples.states, count, weight_ns);
        batch[batched++] = (StackTally){samples.stack, tally};
    }
    stack_tree_add_all(&profile->changes, profile->symbols, batch, batched);
}

static void count_total(Profile *profile, const LifetimeTotal *total, int sign)
{
    const LensOptions *options = &profile->window.options;
    if (!total || !mode_accepts(options->mode, total->states) ||
        (options->pid && options->pid != total->pid) ||
        (options->tid && options->tid != total->tid) || (options->main_thread && !total->is_main))
        return;
    Tally tally = tally_of(total->states, sign * total->count, sign * total->weight_ns);
    stack_tree_add(&profile->changes, profile->symbols, lens_stack(profile->lens, total->stack),
                   &tally);
}

static const LifetimeTotal *total_at(const Lifetime *lifetime, size_t at)
{
    return lifetime && at < lifetime->totals.count ? &lifetime->totals.items[at] : NULL;
}

static bool is_same_total(const LifetimeTotal *left, const LifetimeTotal *right)
{
    return left && right && left->count == right->count && left->weight_ns == right->weight_ns &&
           left->stack == right->stack && left->states == right->states &&
           left->tid == right->tid && left->pid == right->pid && left->is_main == right->is_main;
}

/* Totals mostly keep their places, so few differ from the last time. */
static void follow_lifetime(Profile *profile, Lifetime *lifetime)
{
    for (size_t at = 0; lifetime != profile->lifetime; at++) {
        const LifetimeTotal *old = total_at(profile->lifetime, at);
        const LifetimeTotal *new = total_at(lifetime, at);
        if (!old && !new)
            break;
        if (!is_same_total(old, new)) {
            count_total(profile, old, -1);
            count_total(profile, new, 1);
        }
    }
    lifetime_retain(lifetime);
    lifetime_release(profile->lifetime);
    profile->lifetime = lifetime;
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

static void count_recent(Profile *profile)
{
    const Window *window = &profile->window;
    int64_t length_ns = recent_length_ns(window);
    LensOptions recent = {.from_ns = window->end_ns - length_ns, .to_ns = window->end_ns};
    stack_tree_clear(&profile->recent);
    for (size_t at = 0; length_ns && at < window->slices.count; at++) {
        Slice slice;
        if (!slice_of(window->slices.items[at].segment, &recent, &slice))
            continue;
        slice_enter(&slice, profile->lens);
        for (Samples samples; lens_next(profile->lens, &samples) && !samples.waiting;) {
            Tally tally = tally_of(samples.states, samples.count, samples.weight_ns);
            stack_tree_add(&profile->recent, profile->symbols, samples.stack, &tally);
        }
    }
    stack_tree_sum(&profile->recent);
}

static void forget_counts(Profile *profile)
{
    window_done(&profile->window);
    stack_tree_clear(&profile->stacks);
    lifetime_release(profile->lifetime);
    profile->lifetime = NULL;
    profile->used_nodes = 0;
    profile->serial++;
}

/* A lens's own table only grows, also with what has long left the window. */
static bool lens_is_bloated(const Profile *profile, const Snapshot *snapshot)
{
    return profile->symbols != snapshot->symbols &&
           symbols_size_bytes(profile->symbols) >
               2 * profile->fresh_symbol_bytes + SPARE_SYMBOL_BYTES;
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
    profile->serial++;
}

void profile_update(Profile *profile, const Snapshot *snapshot, const LensOptions *options)
{
    LensOptions folded = *options;
    folded.fold_tasks = true;
    bool new_lens = window_looks_elsewhere(&profile->window, snapshot, &folded) ||
                    lens_is_bloated(profile, snapshot);
    if (new_lens) {
        lens_free(profile->lens);
        profile->lens = lens_new(snapshot->symbols, &folded);
        profile->symbols = lens_symbols(profile->lens);
        profile->generation++;
    }
    if (new_lens || window_is_stale(&profile->window, snapshot, &folded) ||
        (int64_t)profile->stacks.nodes.count > 2 * profile->used_nodes + SPARE_NODES)
        forget_counts(profile);

    profile->serial++;
    stack_tree_clear(&profile->changes);
    window_move(&profile->window, snapshot, &folded, count_slice, profile);
    follow_lifetime(profile, options->from_ns <= 0 ? snapshot->lifetime : NULL);
    take_changes(profile);
    profile->total = stack_tree_total(&profile->stacks);
    count_recent(profile);
    if (new_lens)
        profile->fresh_symbol_bytes = symbols_size_bytes(profile->symbols);
}

void profile_done(Profile *profile)
{
    stack_tree_done(&profile->stacks);
    forget_counts(profile);
    stack_tree_done(&profile->changes);
    stack_tree_done(&profile->recent);
    lens_free(profile->lens);
    /* The two numbers go on, so that what was built on the old counts is not taken for current. */
    *profile = (Profile){.serial = profile->serial, .generation = profile->generation};
}
