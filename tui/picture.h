/* One snapshot under one lens, and the statistics of it. Each is brought up to date when it is
 * first asked for, so the screen pays only for what it shows. A zeroed Picture is empty. */
#pragma once

#include "analysis/findings.h"
#include "analysis/profile.h"
#include "analysis/strip.h"
#include "analysis/summary.h"

typedef struct {
    void *statistic; /* owned; it keeps its address */
    uint64_t serial; /* the picture's at its last update; 0 while it is empty */
    int64_t used_ns;
    LensOptions counted;
    bool partial; /* its window starts later than the picture's, for now */
    bool moved;   /* the user has changed the lens since */
} PicturePart;

typedef struct {
    Snapshot snapshot;
    LensOptions lens;
    uint64_t serial; /* changes with either of those */
    MAP(const StatisticType *, PicturePart) parts;
} Picture;

/* Takes the snapshot. False, and it is released, when it holds nothing new. */
bool picture_set_snapshot(Picture *picture, Snapshot snapshot);
void picture_set_lens(Picture *picture, const LensOptions *lens, bool by_user);
void picture_done(Picture *picture);

/* Any statistic. Its results hold until the serial changes. */
void *picture_get(Picture *picture, const StatisticType *type);

/* As it last was, perhaps empty: only for one that holds nothing of the snapshot. */
const void *picture_peek(Picture *picture, const StatisticType *type);

bool picture_is_current(const Picture *picture, const StatisticType *type);

/* A long window is counted in stages. From 0 to 1: how much of it the current statistics cover. */
double picture_progress(const Picture *picture);

/* Changes the serial, so that each counts one more stage when it is next asked for. */
void picture_advance(Picture *picture);

/* The window's length, as far as there was a run; and as far as a statistic has counted it. */
int64_t picture_elapsed_ns(const Picture *picture);
int64_t picture_counted_ns(const Picture *picture, const StatisticType *type);

static inline const Summary *picture_summary(Picture *picture)
{
    return picture_get(picture, &SUMMARY_STATISTIC);
}
