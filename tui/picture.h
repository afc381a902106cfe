/* One snapshot under one lens, and the statistics of it. Each is brought up to date when it is
 * first asked for, so the screen pays only for what it shows. A zeroed Picture is empty. */
#pragma once

#include "analysis/findings.h"
#include "analysis/profile.h"
#include "analysis/strip.h"
#include "analysis/summary.h"
#include "analysis/task_tree.h"
#include "analysis/threads.h"

typedef enum {
    PART_SUMMARY,
    PART_PROCESSES,
    PART_LOOPS,
    PART_STRIP,
    PART_FINDINGS,
    PART_PROFILE,
    PART_THREADS,
    PART_TASKS,
    PART_COUNT
} Part;

typedef struct {
    uint64_t serial; /* the picture's at its last update; 0 while it is empty */
    int64_t used_ns;
    LensOptions counted;
    bool partial; /* its window starts later than the picture's, for now */
    bool moved;   /* the user has changed the lens since */
} PartState;

typedef struct {
    Snapshot snapshot;
    LensOptions lens;
    uint64_t serial; /* changes with either of those */

    /* The screen may draw these two as they were, since they hold nothing of the snapshot. */
    Strip strip;
    Findings findings;

    Summary summary, processes;
    TaskTree loops, tasks;
    Profile profile;
    ThreadTable threads;
    PartState parts[PART_COUNT];
} Picture;

/* Takes the snapshot. False, and it is released, when it holds nothing new. */
bool picture_set_snapshot(Picture *picture, Snapshot snapshot);
void picture_set_lens(Picture *picture, const LensOptions *lens, bool by_user);
void picture_done(Picture *picture);

bool picture_is_current(const Picture *picture, Part part);

/* A long window is counted in stages. From 0 to 1: how much of it the current statistics cover. */
double picture_progress(const Picture *picture);

/* Changes the serial, so that each counts one more stage when it is next asked for. */
void picture_advance(Picture *picture);

/* Results hold until the serial changes. */
const Summary *picture_summary(Picture *picture);
const Summary *picture_processes(Picture *picture); /* whatever process or thread is chosen */
const TaskTree *picture_loops(Picture *picture);
const Strip *picture_strip(Picture *picture, size_t cell_count);
const Findings *picture_findings(Picture *picture);
const Profile *picture_profile(Picture *picture);
const ThreadTable *picture_threads(Picture *picture);
const TaskTree *picture_tasks(Picture *picture);
void picture_toggle_tasks(Picture *picture, uint64_t key);

/* The window's length, as far as there was a run. */
int64_t picture_elapsed_ns(const Picture *picture);
int64_t picture_profile_elapsed_ns(const Picture *picture); /* as far as it is counted */
