#include "tui/picture.h"

#include "base/clock.h"
#include "tui/stages.h"

/* A statistic keeps alive the segments that it has counted, evicted or not. */
#define KEEP_UNUSED_NS (60 * NS_PER_S)

static PicturePart *part_of(Picture *picture, const StatisticType *type)
{
    PicturePart *part = map_slot(&picture->parts, type);
    if (!part->statistic)
        part->statistic = alloc_zeroed(1, type->size_bytes);
    return part;
}

static void release(PicturePart *part, const StatisticType *type)
{
    statistic_done(type, part->statistic);
    *part = (PicturePart){.statistic = part->statistic};
}

static void release_unused(Picture *picture)
{
    int64_t limit_ns = clock_now_ns() - KEEP_UNUSED_NS;
    for (size_t at = 0; at < picture->parts.count; at++) {
        PicturePart *part = &picture->parts.items[at].value;
        if (!part->serial || part->serial == picture->serial)
            continue;
        /* One that has counted in a replaced table must start afresh, and only keeps that alive. */
        const Window *window = part->statistic;
        if (part->used_ns < limit_ns || window->symbols != picture->snapshot.symbols)
            release(part, picture->parts.items[at].key);
    }
}

static bool same_history(const Snapshot *left, const Snapshot *right)
{
    return left->symbols == right->symbols && left->end_ns == right->end_ns &&
           left->episodes.searched_permille == right->episodes.searched_permille &&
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

void picture_set_lens(Picture *picture, const LensOptions *lens, bool by_user)
{
    const LensOptions *old = &picture->lens;
    if (!statistic_counts_alike(&PROFILE_STATISTIC, old, lens) || old->from_ns != lens->from_ns ||
        old->to_ns != lens->to_ns) {
        picture->serial++;
        for (size_t at = 0; at < picture->parts.count; at++)
            picture->parts.items[at].value.moved |= by_user;
    }
    picture->lens = *lens;
}

void picture_done(Picture *picture)
{
    for (size_t at = 0; at < picture->parts.count; at++) {
        release(&picture->parts.items[at].value, picture->parts.items[at].key);
        free(picture->parts.items[at].value.statistic);
    }
    map_done(&picture->parts);
    snapshot_done(&picture->snapshot);
}

bool picture_is_current(const Picture *picture, const StatisticType *type)
{
    const PicturePart *part = map_find(&picture->parts, type);
    return part && part->serial == picture->serial;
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

int64_t picture_counted_ns(const Picture *picture, const StatisticType *type)
{
    const PicturePart *part = map_find(&picture->parts, type);
    return part ? elapsed_ns(&picture->snapshot, &part->counted) : 0;
}

double picture_progress(const Picture *picture)
{
    double least = 1;
    for (size_t at = 0; at < picture->parts.count; at++) {
        const PicturePart *part = &picture->parts.items[at].value;
        int64_t counted_ns = elapsed_ns(&picture->snapshot, &part->counted);
        if (part->partial && part->serial == picture->serial)
            least = MIN(least, 0.99 * share_of(counted_ns, picture_elapsed_ns(picture)));
    }
    return least;
}

void picture_advance(Picture *picture)
{
    picture->serial++;
}

/* Whether starting again from the newest samples is quicker than moving what was counted. */
static bool is_far(const Picture *picture, const PicturePart *part)
{
    const LensOptions *wanted = &picture->lens;
    LensOptions overlap = *wanted; /* what lies further back is staged anyway */
    overlap.from_ns = MAX(overlap.from_ns, part->counted.from_ns);
    if (overlap.to_ns && overlap.to_ns <= overlap.from_ns)
        overlap = *wanted;
    return part->moved && stages_is_far(&picture->snapshot, &part->counted, &overlap);
}

/* Where the next stage of a part starts. One of the whole history is quick enough to need none. */
static int64_t next_from_ns(const Picture *picture, PicturePart *part, const StatisticType *type)
{
    if (type->whole_history)
        return picture->lens.from_ns;
    if (part->serial && is_far(picture, part))
        release(part, type);
    bool goes_on = part->serial && statistic_counts_alike(type, &part->counted, &picture->lens);
    return stages_next_from_ns(&picture->snapshot, goes_on ? part->counted.from_ns : INT64_MAX,
                               &picture->lens);
}

void *picture_get(Picture *picture, const StatisticType *type)
{
    PicturePart *part = part_of(picture, type);
    if (part->serial == picture->serial)
        return part->statistic;
    LensOptions counted = picture->lens;
    counted.from_ns = next_from_ns(picture, part, type);
    *part = (PicturePart){.statistic = part->statistic,
                          .serial = picture->serial,
                          .used_ns = clock_now_ns(),
                          .counted = counted,
                          .partial = counted.from_ns != picture->lens.from_ns};
    statistic_update(type, part->statistic, &picture->snapshot, &counted);
    return part->statistic;
}

const void *picture_peek(Picture *picture, const StatisticType *type)
{
    return part_of(picture, type)->statistic;
}
