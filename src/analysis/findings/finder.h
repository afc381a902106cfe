/* What a family of findings works with. A family is findings/NAME.c, which holds its thresholds and
 * defines find_NAME(), and a line in FINDING_FAMILIES. tachyon-top(7) lists the thresholds too. */
#pragma once

#include "analysis/findings.h"
#include "analysis/phrase.h"
#include "analysis/stack_tree.h"
#include "base/clock.h"
#include "base/text.h"

/* clang-format off */
#define FINDING_FAMILIES(X) \
    X(deaths) \
    X(hangs) \
    X(held_requests) \
    X(contended_locks) \
    X(await_cycles) \
    X(busy_loops) \
    X(cpu_waits) \
    X(heavy_lines) \
    X(leaks) \
    X(growing_groups) \
    X(past_episodes) \
    X(unfit_releases) \
    X(poor_sampling)
/* clang-format on */

enum {
    FEWEST_TICKS = 40, /* for any finding that rests on a share */
    MOST_OF_A_KIND = 5 /* that are listed */
};

typedef struct {
    const Snapshot *snapshot;
    const Symbols *symbols;
    const Window *window; /* its `ends` are the processes, and its lens is free for use */

    Findings *findings;
    SET(const StatisticType *) updated;
} Finder;

#define X(family) void find_##family(Finder *finder);
FINDING_FAMILIES(X)
#undef X

/* A statistic of the same window. It is kept between updates, and shared by the families. */
void *finder_get(Finder *finder, const StatisticType *type);

/* Says that the window had what it takes to look for something. With no findings, the screen lists
 * these, so keep each to two or three words. */
void finder_checked(Finder *finder, const char *what);

/* Fills in the sentence, and the file, line and function of `blamed`, which may be 0. */
void finder_add(Finder *finder, Finding finding, FrameId blamed, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

Phrase finder_place(const Finder *finder, FrameId frame); /* load (app.py:12) */

static inline double percent_of(int64_t part, int64_t whole)
{
    return 100 * share_of(part, whole);
}

void finder_done(Finder *finder);
