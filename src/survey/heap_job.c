/* Takes censuses of the heap when growth_job.c asks, within a budget that all processes share. */
#include "cpython/heap/census.h"
#include "survey/job.h"

enum { TIME_PER_CPU_TIME = 5 }; /* a fifth of a core */

#define BURST_CPU_NS                                                                               \
    (100 * NS_PER_MS) /* at full speed, so that a small heap has little time to change */
#define SHORTEST_PAUSE_NS (20 * NS_PER_MS)
#define TURN_RETRY_NS (50 * NS_PER_MS)

typedef struct {
    HeapPacer pacer;
    JobRun *run;
    bool is_paced;
} Pacer;

static bool pause_census(HeapPacer *self)
{
    const Pacer *pacer = (Pacer *)self;
    JobRun *run = pacer->run;
    int64_t resume_ns = run->now_ns + (job_cost_ns(run) - BURST_CPU_NS) * TIME_PER_CPU_TIME;
    if (pacer->is_paced && resume_ns - clock_now_ns() >= SHORTEST_PAUSE_NS)
        clock_sleep_until(MIN(resume_ns, clock_now_ns() + 5 * SHORTEST_PAUSE_NS));
    job_keep_off_target_cpu(run);
    return !*run->stopping;
}

/* NULL when there is nothing to say: the run or the process has ended. */
static Inventory *take_census(JobRun *run, bool is_paced)
{
    const Survey *survey = run->survey;
    Error error;
    PageSource *pages = pages_open(survey->process, &error);
    Pacer pacer = {{pause_census}, run, is_paced};
    Inventory *heap = pages ? heap_take_census(survey->runtime, pages, &pacer.pacer) : NULL;
    if (!pages) {
        heap = inventory_new(INVENTORY_HEAP);
        heap->failure = inventory_add_text(heap, error.text);
    }
    pages_close(pages);
    if (!heap || !process_is_current(survey->process)) {
        inventory_release(heap);
        return NULL;
    }
    heap->time_ns = job_time_ns(run);
    heap->totals[TOTAL_LENGTH_NS] = (uint64_t)(clock_now_ns() - run->now_ns);
    heap->totals[TOTAL_CPU_NS] = (uint64_t)job_cost_ns(run);
    return heap;
}

static void count_heap(void *state, JobRun *run)
{
    (void)state;
    Feed *feed = run->context->feed;
    HeapDemand *demand = feed->heap_demand;
    int64_t free_ns = demand->free_ns;
    if (run->now_ns < free_ns ||
        !atomic_compare_exchange_strong(&demand->free_ns, &free_ns, INT64_MAX)) {
        run->allowed_ns = run->due_ns = run->now_ns + TURN_RETRY_NS;
        return;
    }
    bool is_paced = demand->wish != HEAP_AT_ONCE;
    Inventory *heap = take_census(run, is_paced);
    if (heap)
        feed_post_inventory(feed, heap);
    int64_t paid_ns = job_cost_ns(run) * TIME_PER_CPU_TIME;
    demand->free_ns = is_paced ? run->now_ns + paid_ns : 0;

    run->allowed_ns = run->now_ns + paid_ns + 2 * TURN_RETRY_NS; /* after others that wait */
    run->due_ns = INT64_MAX;
}

const JobType heap_job = {.is_slow = true, .run = count_heap};
