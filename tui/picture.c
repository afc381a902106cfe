#include "tui/picture.h"

#include "base/clock.h"
#include "tui/stages.h"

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
    picture->parts[part] = (PartState){0};
}

static void release_unused(Picture *picture)
{
    int64_t limit_ns = clock_now_ns() - KEEP_UNUSED_NS;
    for (Part part = 0; part < PART_COUNT; part++)
        if (picture->parts[part].serial && !picture_is_current(picture, part) &&
            picture->parts[part].used_ns < limit_ns)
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

static bool counts_the_same(Part part, const LensOptions *left, const LensOptions *right)
{
    bool heeds_mode = part == PART_PROFILE || part == PART_TASKS;
    return left->pid == right->pid && left->tid == right->tid &&
           (!heeds_mode || left->mode == right->mode) &&
           (part != PART_PROFILE || left->async == right->async);
}

void picture_set_lens(Picture *picture, const LensOptions *lens, bool by_user)
{
    const LensOptions *old = &picture->lens;
    if (!counts_the_same(PART_PROFILE, old, lens) || old->from_ns != lens->from_ns ||
        old->to_ns != lens->to_ns) {
        picture->serial++;
        for (Part part = 0; part < PART_COUNT; part++)
            picture->parts[part].moved |= by_user;
    }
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
    return picture->parts[part].serial == picture->serial;
}

static int64_t elapsed_ns(const Snapshot *snapshot, const LensOptions *lens)
{
    int64_t start_ns =
        lens->from_ns ? MAX(lens->from_ns, snapshot->start_ns) : snapshot_run_start_ns(snapshot);
    return MAX(0, (lens->to_ns ? lens->to_ns : snapshot->end_ns) - start_ns);
}

int64_t picture_elapsed_ns(const Picture *picture)
{
    return elapsed_ns(&picture->snapshot, &picture->lens);
}

int64_t picture_profile_elapsed_ns(const Picture *picture)
{
    return elapsed_ns(&picture->snapshot, &picture->parts[PART_PROFILE].counted);
}

double picture_progress(const Picture *picture)
{
    double least = 1;
    for (Part part = 0; part < PART_COUNT; part++) {
        const PartState *state = &picture->parts[part];
        int64_t counted_ns = elapsed_ns(&picture->snapshot, &state->counted);
        if (state->partial && picture_is_current(picture, part))
            least = MIN(least, 0.99 * share_of(counted_ns, picture_elapsed_ns(picture)));
    }
    return least;
}

void picture_advance(Picture *picture)
{
    picture->serial++;
}

/* Whether starting again from the newest samples is quicker than moving what was counted. */
static bool is_far(const Picture *picture, Part part, const LensOptions *wanted)
{
    const PartState *state = &picture->parts[part];
    LensOptions overlap = *wanted; /* what lies further back is staged anyway */
    overlap.from_ns = MAX(overlap.from_ns, state->counted.from_ns);
    if (overlap.to_ns && overlap.to_ns <= overlap.from_ns)
        overlap = *wanted;
    return state->moved && stages_is_far(&picture->snapshot, &state->counted, &overlap);
}

/* The lens to which the caller must now update the part; NULL when it is current. */
static const LensOptions *claim(Picture *picture, Part part, LensOptions wanted)
{
    if (picture_is_current(picture, part))
        return NULL;
    PartState *state = &picture->parts[part];
    if (state->serial && is_far(picture, part, &wanted))
        release(picture, part);
    bool goes_on = state->serial && counts_the_same(part, &state->counted, &wanted);
    int64_t from_ns = stages_next_from_ns(&picture->snapshot,
                                          goes_on ? state->counted.from_ns : INT64_MAX, &wanted);
    *state = (PartState){picture->serial, clock_now_ns(), wanted, from_ns != wanted.from_ns, false};
    state->counted.from_ns = from_ns;
    return &state->counted;
}

const Summary *picture_summary(Picture *picture)
{
    const LensOptions *lens = claim(picture, PART_SUMMARY, picture->lens);
    if (lens)
        summary_update(&picture->summary, &picture->snapshot, lens);
    return &picture->summary;
}

const Summary *picture_processes(Picture *picture)
{
    LensOptions all = picture->lens;
    if (!all.pid && !all.tid)
        return picture_summary(picture);
    all.pid = 0;
    all.tid = 0;
    const LensOptions *lens = claim(picture, PART_PROCESSES, all);
    if (lens)
        summary_update(&picture->processes, &picture->snapshot, lens);
    return &picture->processes;
}

/* It covers the whole history whatever the window, and is quick enough to need no stages. */
const Strip *picture_strip(Picture *picture, size_t cell_count)
{
    if (!picture_is_current(picture, PART_STRIP) || picture->strip.cells.count != cell_count)
        strip_update(&picture->strip, &picture->snapshot, &picture->lens, cell_count);
    picture->parts[PART_STRIP] = (PartState){.serial = picture->serial, .used_ns = clock_now_ns()};
    return &picture->strip;
}

const TaskTree *picture_loops(Picture *picture)
{
    const LensOptions *lens = claim(picture, PART_LOOPS, picture->lens);
    if (lens)
        task_tree_update_loops(&picture->loops, &picture->snapshot, lens);
    return &picture->loops;
}

const Findings *picture_findings(Picture *picture)
{
    const LensOptions *lens = claim(picture, PART_FINDINGS, picture->lens);
    if (lens)
        findings_update(&picture->findings, &picture->snapshot, lens);
    return &picture->findings;
}

const Profile *picture_profile(Picture *picture)
{
    const LensOptions *lens = claim(picture, PART_PROFILE, picture->lens);
    if (lens)
        profile_update(&picture->profile, &picture->snapshot, lens);
    return &picture->profile;
}

const ThreadTable *picture_threads(Picture *picture)
{
    const LensOptions *lens = claim(picture, PART_THREADS, picture->lens);
    if (lens)
        threads_update(&picture->threads, &picture->snapshot, lens);
    return &picture->threads;
}

const TaskTree *picture_tasks(Picture *picture)
{
    const LensOptions *lens = claim(picture, PART_TASKS, picture->lens);
    if (lens)
        task_tree_update(&picture->tasks, &picture->snapshot, lens);
    return &picture->tasks;
}

void picture_toggle_tasks(Picture *picture, uint64_t key)
{
    task_tree_toggle(&picture->tasks, key);
    task_tree_update(&picture->tasks, &picture->snapshot, &picture->parts[PART_TASKS].counted);
}
