/* Decides when the heap and the descriptors are worth an inventory: when their gauges keep rising,
 * or when the user wants one. It reads nothing itself. */
#include "survey/job.h"

enum { RISES_NEEDED = 2, HEAP_GROWTH_BYTES = 1 << 20, DESCRIPTOR_GROWTH = 8 };

#define FLOOR_SPAN_NS NS_PER_S
#define SHORTEST_GAP_NS (2 * NS_PER_S)
#define LONGEST_GAP_NS (60 * NS_PER_S)
#define CHECK_GAP_NS (200 * NS_PER_MS)
#define IDLE_GAP_NS (2 * NS_PER_S)

/* Follows the least value of each second, which temporaries do not raise. */
typedef struct {
    int64_t floor, floor_ends_ns;
    int64_t highest_floor, base; /* `base` is what that was at the last inventory */
    int rises;                   /* since then */
    int64_t asked_ns, asked_cpu_ns, gap_ns;
} Watch;

typedef struct {
    Watch heap, descriptors;
} GrowthJob;

static void follow(Watch *watch, int64_t value, int64_t now_ns)
{
    if (now_ns < watch->floor_ends_ns) {
        watch->floor = MIN(watch->floor, value);
        return;
    }
    if (watch->floor > watch->highest_floor && watch->highest_floor)
        watch->rises++;
    /* What was freed in earnest may be leaked again. */
    if (watch->floor > watch->highest_floor || watch->floor < watch->highest_floor / 4 * 3)
        watch->highest_floor = watch->floor;
    watch->base = watch->base ? MIN(watch->base, watch->highest_floor) : watch->highest_floor;
    watch->floor = value;
    watch->floor_ends_ns = now_ns + FLOOR_SPAN_NS;
}

/* The gap grows while nobody looks, since a leak that lasts needs no close watch. */
static bool is_due(Watch *watch, const JobRun *run, HeapWish wish, int64_t least_growth)
{
    int64_t cpu_ns = run->context->gauges[GAUGE_CPU_NS];
    bool has_grown = watch->rises >= (watch->asked_ns ? 1 : RISES_NEEDED) &&
                     watch->highest_floor - watch->base >= MAX(least_growth, watch->base / 200);
    int64_t gap_ns = wish == HEAP_SHOWN ? SHORTEST_GAP_NS : watch->gap_ns;
    if (wish == HEAP_IF_GROWING && !has_grown)
        return false;
    if (watch->asked_ns && (wish == HEAP_AT_ONCE || cpu_ns == watch->asked_cpu_ns ||
                            run->now_ns - watch->asked_ns < gap_ns))
        return false;
    watch->asked_ns = run->now_ns;
    watch->asked_cpu_ns = cpu_ns;
    watch->gap_ns = MIN(MAX(gap_ns + gap_ns / 4, SHORTEST_GAP_NS), LONGEST_GAP_NS);
    watch->base = watch->highest_floor;
    watch->rises = 0;
    return true;
}

static void check_growth(void *state, JobRun *run)
{
    GrowthJob *job = state;
    const int64_t *gauges = run->context->gauges;
    Feed *feed = run->context->feed;
    if (!feed->heap_demand) { /* the aggregator does not have the feed yet */
        run->allowed_ns = run->due_ns = run->now_ns + 5 * NS_PER_MS;
        return;
    }
    HeapWish wish = feed_heap_wish(feed);
    follow(&job->heap, gauges[GAUGE_ANONYMOUS] + gauges[GAUGE_SWAPPED], run->now_ns);
    follow(&job->descriptors, gauges[GAUGE_DESCRIPTORS], run->now_ns);
    if (is_due(&job->heap, run, wish, HEAP_GROWTH_BYTES)) {
        surveyor_ask(run->context->surveyor, JOB_HEAP);
        if (wish != HEAP_AT_ONCE)
            surveyor_ask(run->context->surveyor, JOB_LINES);
    }
    if (wish != HEAP_AT_ONCE && is_due(&job->descriptors, run, wish, DESCRIPTOR_GROWTH))
        surveyor_ask(run->context->surveyor, JOB_DESCRIPTORS);
    run->allowed_ns = run->now_ns + CHECK_GAP_NS;
    run->due_ns = run->now_ns + IDLE_GAP_NS;
}

const JobType growth_job = {
    .state_bytes = sizeof(GrowthJob),
    .early_ns = IDLE_GAP_NS,
    .run = check_growth,
};
