#include "analysis/statistic.h"

#include <string.h>

LensOptions options_for_threads(const LensOptions *options)
{
    return (LensOptions){.main_thread = options->main_thread,
                         .process = options->process,
                         .tid = options->tid,
                         .tid_owner = options->tid_owner,
                         .from_ns = options->from_ns,
                         .to_ns = options->to_ns};
}

static LensOptions heeded(const StatisticType *type, const LensOptions *asked)
{
    LensOptions options = type->narrow ? type->narrow(asked) : *asked;
    if (type->whole_history)
        options.from_ns = options.to_ns = 0;
    return options;
}

bool statistic_counts_alike(const StatisticType *type, const LensOptions *left,
                            const LensOptions *right)
{
    LensOptions first = heeded(type, left);
    LensOptions second = heeded(type, right);
    return lens_options_match(&first, &second);
}

static void count_total(const StatisticType *type, Window *window, const LifetimeTotal *total,
                        int sign)
{
    Samples samples;
    if (total && lens_read_total(window->lens, total, &samples))
        type->count_evicted(window, &samples, sign);
}

static const LifetimeTotal *total_at(const Lifetime *lifetime, size_t at)
{
    return lifetime && at < lifetime->totals.count ? &lifetime->totals.items[at] : NULL;
}

static bool is_same_total(const LifetimeTotal *left, const LifetimeTotal *right)
{
    return left && right && left->count == right->count && left->weight_ns == right->weight_ns &&
           left->stack == right->stack && left->states == right->states &&
           left->tid == right->tid && process_keys_equal(left->process, right->process) &&
           left->is_main == right->is_main;
}

/* Totals mostly keep their places, so few differ from the last time. */
static void follow_lifetime(const StatisticType *type, Window *window, Lifetime *lifetime)
{
    for (size_t at = 0; lifetime != window->lifetime; at++) {
        const LifetimeTotal *old = total_at(window->lifetime, at);
        const LifetimeTotal *new = total_at(lifetime, at);
        if (!old && !new)
            break;
        if (!is_same_total(old, new)) {
            count_total(type, window, old, -1);
            count_total(type, window, new, 1);
        }
    }
    lifetime_retain(lifetime);
    lifetime_release(window->lifetime);
    window->lifetime = lifetime;
}

void statistic_update(const StatisticType *type, void *self, const Snapshot *snapshot,
                      const LensOptions *options)
{
    Window *window = self;
    LensOptions own = heeded(type, options);
    if (!window->lens || window->symbols != snapshot->symbols ||
        !lens_options_match(&window->options, &own) || window_is_far(window, snapshot, &own) ||
        (type->is_wasteful && type->is_wasteful(self))) {
        statistic_done(type, self);
        window->lens = lens_new(snapshot->symbols, &own);
    }
    window->serial++;
    window->asked = *options;
    if (type->begin)
        type->begin(self);
    window_move(window, snapshot, &own, type->count, self);
    if (!type->skips_ends)
        window_find_ends(window);
    if (type->count_evicted)
        follow_lifetime(type, window, own.from_ns <= 0 ? snapshot->lifetime : NULL);
    if (type->finish)
        type->finish(self);
}

void statistic_done(const StatisticType *type, void *self)
{
    Window *window = self;
    uint64_t serial = window->serial;
    type->clear(self);
    window_done(window);
    memset(self, 0, type->size_bytes);
    window->serial = serial + 1;
}
