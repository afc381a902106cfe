#include "tui/picture.h"

#include "base/clock.h"

/* A statistic keeps alive the segments that it has counted, evicted or not. */
#define KEEP_UNUSED_NS (60 * NS_PER_S)

static void release(Picture *picture, Part part)
{
    switch (part) {
    case PART_SUMMARY:
        summary_done(&picture->summary);
        break;
    case PART_PROCESSES:
        summary_done(&picture->processes);
        break;
    case PART_LOOPS:
        task_tree_done(&picture->loops);
        break;
    case PART_STRIP:
        strip_done(&picture->strip);
        break;
    case PART_FINDINGS:
        findings_done(&picture->findings);
        break;
    case PART_PROFILE:
        profile_done(&picture->profile);
        break;
    case PART_THREADS:
        threads_done(&picture->threads);
        break;
    default:
        task_tree_done(&picture->tasks);
    }
    picture->part_serial[part] = 0;
}

static void release_unused(Picture *picture)
{
    int64_t limit_ns = clock_now_ns() - KEEP_UNUSED_NS;
    for (Part part = 0; part < PART_COUNT; part++)
        if (picture->part_serial[part] && !picture_is_current(picture, part) &&
            picture->part_used_ns[part] < limit_ns)
            release(picture, part);
}

static bool same_history(const Snapshot *left, const Snapshot *right)
{
    return left->symbols == right->symbols && left->end_ns == right->end_ns &&
           left->segments.count == right->segments.count &&
           (left->segments.count == 0 || *vec_last(&left->segments) == *vec_last(&right->segments));
}

bool picture_set_snapshot(Picture *picture, Snapshot snapshot)
{
    if (same_history(&picture->snapshot, &snapshot)) {
        snapshot_done(&snapshot);
        return false;
    }
    release_unused(picture);
    snapshot_done(&picture->snapshot);
    picture->snapshot = snapshot;
    picture->serial++;
    return true;
}

void picture_set_lens(Picture *picture, const LensOptions *lens)
{
    const LensOptions *old = &picture->lens;
    if (old->mode != lens->mode || old->async != lens->async || old->pid != lens->pid ||
        old->tid != lens->tid || old->from_ns != lens->from_ns || old->to_ns != lens->to_ns)
        picture->serial++;
    picture->lens = *lens;
}

void picture_done(Picture *picture)
{
    for (Part part = 0; part < PART_COUNT; part++)
        release(picture, part);
    snapshot_done(&picture->snapshot);
}

bool picture_is_current(const Picture *picture, Part part)
{
    return picture->part_serial[part] == picture->serial;
}

/* Whether the part needs an update, which the caller then makes. */
static bool claim(Picture *picture, Part part)
{
    if (picture_is_current(picture, part))
        return false;
    picture->part_serial[part] = picture->serial;
    picture->part_used_ns[part] = clock_now_ns();
    return true;
}

const Summary *picture_summary(Picture *picture)
{
    if (claim(picture, PART_SUMMARY))
        summary_update(&picture->summary, &picture->snapshot, &picture->lens);
    return &picture->summary;
}

const Summary *picture_processes(Picture *picture)
{
    LensOptions all = picture->lens;
    if (!all.pid && !all.tid)
        return picture_summary(picture);
    all.pid = 0;
    all.tid = 0;
    if (claim(picture, PART_PROCESSES))
        summary_update(&picture->processes, &picture->snapshot, &all);
    return &picture->processes;
}

const TaskTree *picture_loops(Picture *picture)
{
    if (claim(picture, PART_LOOPS))
        task_tree_update_loops(&picture->loops, &picture->snapshot, &picture->lens);
    return &picture->loops;
}

const Strip *picture_strip(Picture *picture, size_t cell_count)
{
    if (claim(picture, PART_STRIP) || picture->strip.cells.count != cell_count)
        strip_update(&picture->strip, &picture->snapshot, &picture->lens, cell_count);
    return &picture->strip;
}

const Findings *picture_findings(Picture *picture)
{
    if (claim(picture, PART_FINDINGS))
        findings_update(&picture->findings, &picture->snapshot, &picture->lens);
    return &picture->findings;
}

const Profile *picture_profile(Picture *picture)
{
    if (claim(picture, PART_PROFILE))
        profile_update(&picture->profile, &picture->snapshot, &picture->lens);
    return &picture->profile;
}

const ThreadTable *picture_threads(Picture *picture)
{
    if (claim(picture, PART_THREADS))
        threads_update(&picture->threads, &picture->snapshot, &picture->lens);
    return &picture->threads;
}

const TaskTree *picture_tasks(Picture *picture)
{
    if (claim(picture, PART_TASKS))
        task_tree_update(&picture->tasks, &picture->snapshot, &picture->lens);
    return &picture->tasks;
}

void picture_toggle_tasks(Picture *picture, uint64_t key)
{
    task_tree_toggle(&picture->tasks, key);
    task_tree_update(&picture->tasks, &picture->snapshot, &picture->lens);
}

int64_t picture_elapsed_ns(const Picture *picture)
{
    const LensOptions *lens = &picture->lens;
    int64_t start_ns = lens->from_ns ? MAX(lens->from_ns, picture->snapshot.start_ns) : 0;
    return MAX(0, (lens->to_ns ? lens->to_ns : picture->snapshot.end_ns) - start_ns);
}
