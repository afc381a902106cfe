/* Each level of each process is watched by a cumulative sum: a candidate begins when the level
 * passes a threshold above its usual value, and ends where the summed excess peaked. That gives
 * its edges to the tick, whatever its length. tachyon-top(7) lists the thresholds too. */
#include "analysis/episodes/episode_search.h"

#include <pthread.h>

#include "analysis/episodes/culprits.h"
#include "analysis/episodes/episode_log.h"
#include "base/clock.h"

#define WARM_UP_NS (900 * NS_PER_MS)  /* before a level has a usual value */
#define MEMORY_NS (300 * NS_PER_S)    /* of that value */
#define LONGEST_NS (600 * NS_PER_S)   /* after which the new level is the usual one */
#define PATIENCE_NS (500 * NS_PER_MS) /* at the usual level, that ends a candidate */
#define COUNTED_NS (250 * NS_PER_MS)  /* from which a candidate's suspects are counted */

typedef struct {
    double margin;    /* above the usual level, or half of that level if it is more */
    double mean_rise; /* over the whole episode */
    int64_t shortest_ms;
    uint32_t fewest_readings;
} Rule;

static const Rule RULES[EPISODE_KIND_COUNT] = {
    [EPISODE_GIL_FREEZE] = {0, 0, 500, 20},
    /* One blocked thread is a candidate, since workers of one thread each pile up together. */
    [EPISODE_PILE_UP] = {0.5, 0.7, 500, 5},
    [EPISODE_CPU_WAIT] = {0.25, 0.4, 1000, 10},
    [EPISODE_CPU_BURST] = {0.3, 0.5, 1000, 10},
    [EPISODE_THREAD_JUMP] = {8, 10, 500, 5},
    [EPISODE_TASK_JUMP] = {50, 100, 500, 1},
};

typedef struct {
    double usual;
    int64_t usual_ns; /* that it rests on */

    bool is_open;
    Episode candidate; /* up to the peak */
    double margin, excess, peak_excess, amount;
    uint32_t readings, peak_readings;
    int64_t weight_ns;
    Suspects suspects;
} Detector;

typedef struct {
    Detector detectors[EPISODE_KIND_COUNT];
    GilWaits gil_waits;
    ThreadId gil_holder;
    int64_t gil_held_since_ns, frozen_since_ns;
    int64_t throttled_ns, last_throttled_at_ns;
    bool knows_throttling;
    ThreadSet old_threads; /* from before the jump in threads, if there is one */
} ProcessSearch;

struct EpisodeSearch {
    pthread_mutex_t lock;
    MAP(ProcessKey, ProcessSearch) processes;
    Episodes log;
    int64_t start_ns, end_ns;
    Episodes result;
    bool result_is_current;

    /* Of the segment in hand. */
    const Segment *segment;
    ProcessSearch *process;
    Lens *lens;
    Levels levels;
};

EpisodeSearch *episode_search_new(void)
{
    EpisodeSearch *search = alloc_zeroed(1, sizeof *search);
    pthread_mutex_init(&search->lock, NULL);
    search->start_ns = INT64_MAX;
    return search;
}

static bool qualifies(const Detector *detector)
{
    const Episode *candidate = &detector->candidate;
    const Rule *rule = &RULES[candidate->kind];
    return detector->is_open && episode_length_ns(candidate) >= rule->shortest_ms * NS_PER_MS &&
           detector->peak_readings >= rule->fewest_readings &&
           candidate->level >= candidate->usual_level + rule->mean_rise;
}

static void log_candidate(Episodes *log, const ProcessSearch *process, const Detector *detector,
                          bool unfinished)
{
    Episode episode = detector->candidate;
    episode.unfinished = unfinished;
    episode.throttled = process->last_throttled_at_ns > episode.start_ns;
    double share = suspects_blame(&detector->suspects, &episode, log->symbols);
    if (episode.kind == EPISODE_PILE_UP) { /* just those that wait for the one thing */
        episode.level *= share;
        episode.usual_level *= share;
    }
    episode_log_add(log, episode);
}

static void count_suspects(EpisodeSearch *search, Detector *detector)
{
    suspects_count(&detector->suspects, &detector->candidate, search->segment, search->lens,
                   &search->process->old_threads);
}

static void close_candidate(EpisodeSearch *search, Detector *detector, bool unfinished)
{
    if (qualifies(detector)) {
        count_suspects(search, detector);
        episode_log_compact(&search->log);
        log_candidate(&search->log, search->process, detector, unfinished);
    }
    if (detector->suspects.segment)
        suspects_done(&detector->suspects);
    detector->is_open = false;
}

static void open_candidate(EpisodeSearch *search, EpisodeKind kind, int64_t start_ns)
{
    Detector *detector = &search->process->detectors[kind];
    detector->is_open = true;
    detector->candidate = (Episode){.kind = kind,
                                    .start_ns = start_ns,
                                    .end_ns = start_ns,
                                    .process = segment_process(search->segment),
                                    .process_count = 1,
                                    .usual_level = detector->usual};
    detector->excess = detector->peak_excess = detector->amount = 0;
    detector->readings = detector->peak_readings = 0;
    detector->weight_ns = 0;
}

/* Returns how far the excess has fallen from its peak. */
static double extend_candidate(Detector *detector, const Tick *tick, double level)
{
    Episode *candidate = &detector->candidate;
    double weight_ns = (double)tick->weight_ns;
    detector->excess += (level - candidate->usual_level - detector->margin) * weight_ns;
    detector->amount += level * weight_ns;
    detector->weight_ns += tick->weight_ns;
    detector->readings++;
    if (detector->excess > detector->peak_excess) {
        detector->peak_excess = detector->excess;
        detector->peak_readings = detector->readings;
        candidate->end_ns = tick->time_ns;
        candidate->level = detector->amount / (double)detector->weight_ns;
    }
    return detector->peak_excess - detector->excess;
}

static void watch_level(EpisodeSearch *search, EpisodeKind kind, const Tick *tick, double level)
{
    Detector *detector = &search->process->detectors[kind];
    if (!detector->is_open) {
        detector->margin = MAX(RULES[kind].margin, detector->usual / 2);
        if (level <= detector->usual + detector->margin || detector->usual_ns < WARM_UP_NS)
            return;
        open_candidate(search, kind, tick->time_ns - tick->weight_ns);
    }
    double fall = extend_candidate(detector, tick, level);
    if (detector->excess <= 0 || fall >= detector->margin * PATIENCE_NS) {
        close_candidate(search, detector, false);
    } else if (tick->time_ns - detector->candidate.start_ns > LONGEST_NS) {
        close_candidate(search, detector, true);
        detector->usual = detector->candidate.level;
    }
}

/* A freeze lasts for as long as one thread keeps the GIL and another keeps waiting for it. */
static void watch_gil(EpisodeSearch *search, const Tick *tick, const TickLevels *levels)
{
    ProcessSearch *process = search->process;
    Detector *detector = &process->detectors[EPISODE_GIL_FREEZE];
    if (process->gil_holder != levels->gil_holder)
        process->gil_held_since_ns = tick->time_ns;
    process->gil_holder = levels->gil_holder;
    int64_t since_ns = levels->gil_holder
                           ? MAX(process->gil_held_since_ns, levels->gil_wanted_since_ns)
                           : INT64_MAX;
    if (detector->is_open && since_ns != process->frozen_since_ns)
        close_candidate(search, detector, false);
    process->frozen_since_ns = since_ns;
    if (since_ns == INT64_MAX)
        return;
    if (!detector->is_open)
        open_candidate(search, EPISODE_GIL_FREEZE, tick->time_ns - tick->weight_ns);
    extend_candidate(detector, tick, levels->of[EPISODE_GIL_FREEZE]);
}

/* What an episode takes is not usual. */
static void learn(Detector *detector, double amount, int64_t weight_ns)
{
    if (qualifies(detector) || weight_ns <= 0)
        return;
    double earlier_ns = (double)detector->usual_ns;
    detector->usual = (detector->usual * earlier_ns + amount) / (earlier_ns + (double)weight_ns);
    detector->usual_ns = MIN(detector->usual_ns + weight_ns, MEMORY_NS);
}

static void watch_ticks(EpisodeSearch *search)
{
    const Segment *segment = search->segment;
    levels_read(&search->levels, &search->process->gil_waits, search->lens, segment);
    size_t count = segment->ticks.count;
    for (size_t at = 0; at < count; at++)
        watch_gil(search, &segment->ticks.items[at], &search->levels.items[at]);
    for (EpisodeKind kind = EPISODE_GIL_FREEZE + 1; count && kind < EPISODE_TASK_JUMP; kind++) {
        Detector *detector = &search->process->detectors[kind];
        double amount = 0;
        size_t first_usual = 0;
        for (size_t at = 0; at < count; at++) {
            const Tick *tick = &segment->ticks.items[at];
            int32_t level = search->levels.items[at].of[kind];
            if (!level && !detector->is_open)
                continue;
            watch_level(search, kind, tick, level);
            amount += level * (double)tick->weight_ns;
            if (qualifies(detector)) {
                amount = 0;
                first_usual = at + 1;
            }
        }
        if (first_usual < count)
            learn(detector, amount,
                  ticks_weight_ns(&segment->ticks.items[first_usual],
                                  (uint32_t)(count - first_usual)));
    }
}

static void watch_censuses(EpisodeSearch *search)
{
    for (size_t at = 0; at < search->segment->censuses.count; at++) {
        const Census *census = search->segment->censuses.items[at];
        double level = (double)census->tasks.count;
        Detector *detector = &search->process->detectors[EPISODE_TASK_JUMP];
        watch_level(search, EPISODE_TASK_JUMP, &census->tick, level);
        if (!detector->is_open)
            learn(detector, level * (double)census->tick.weight_ns, census->tick.weight_ns);
    }
}

static void note_throttling(ProcessSearch *process, const Segment *segment)
{
    const GaugeReading *reading = segment_gauge(segment, GAUGE_THROTTLED_NS);
    if (!reading)
        return;
    if (process->knows_throttling && reading->value > process->throttled_ns)
        process->last_throttled_at_ns = reading->time_ns;
    process->throttled_ns = reading->value;
    process->knows_throttling = true;
}

static void note_old_threads(EpisodeSearch *search)
{
    const Segment *segment = search->segment;
    if (search->process->detectors[EPISODE_THREAD_JUMP].is_open || !segment->ticks.count)
        return;
    map_clear(&search->process->old_threads);
    for (size_t at = 0; at < segment->threads.count; at++)
        map_add(&search->process->old_threads, segment->threads.items[at].tid);
}

static void process_search_done(ProcessSearch *process)
{
    for (EpisodeKind kind = 0; kind < EPISODE_KIND_COUNT; kind++)
        suspects_done(&process->detectors[kind].suspects);
    map_done(&process->gil_waits);
    map_done(&process->old_threads);
}

static void search_segment(EpisodeSearch *search, const Segment *segment)
{
    if (!search->lens || lens_symbols(search->lens) != segment->symbols) {
        lens_free(search->lens);
        search->lens = lens_new(segment->symbols, &(LensOptions){0});
    }
    search->segment = segment;
    search->process = map_slot(&search->processes, process_key(&segment->process));
    note_throttling(search->process, segment);
    watch_ticks(search);
    watch_censuses(search);
    for (EpisodeKind kind = 0; kind < EPISODE_KIND_COUNT; kind++) {
        Detector *detector = &search->process->detectors[kind];
        if (segment->is_last)
            close_candidate(search, detector,
                            detector->candidate.end_ns > segment->end_ns - PATIENCE_NS);
        else if (detector->is_open && episode_length_ns(&detector->candidate) >= COUNTED_NS)
            count_suspects(search, detector);
    }
    note_old_threads(search);
    if (segment->is_last) {
        process_search_done(search->process);
        map_remove(&search->processes, process_key(&segment->process));
    }
}

void episode_search_add(void *context, const Segment *segment)
{
    EpisodeSearch *search = context;
    pthread_mutex_lock(&search->lock);
    search_segment(search, segment);
    search->start_ns = MIN(search->start_ns, segment->start_ns);
    search->end_ns = MAX(search->end_ns, segment->end_ns);
    search->result_is_current = false;
    pthread_mutex_unlock(&search->lock);
}

static Episodes copy_of(const Episodes *episodes)
{
    Episodes copy = {.symbols = symbols_retain(episodes->symbols), .searched_permille = 1000};
    vec_copy(&copy.list, &episodes->list);
    return copy;
}

static void make_result(EpisodeSearch *search)
{
    episode_log_compact(&search->log);
    episodes_done(&search->result);
    search->result = copy_of(&search->log);
    for (size_t at = 0; at < search->processes.count; at++) {
        const ProcessSearch *process = &search->processes.items[at].value;
        for (EpisodeKind kind = 0; kind < EPISODE_KIND_COUNT; kind++)
            if (qualifies(&process->detectors[kind]))
                log_candidate(&search->result, process, &process->detectors[kind], true);
    }
    episode_log_select(&search->result, search->end_ns - MIN(search->start_ns, search->end_ns));
    search->result_is_current = true;
}

Episodes episode_search_result(EpisodeSearch *search)
{
    pthread_mutex_lock(&search->lock);
    if (!search->result_is_current)
        make_result(search);
    Episodes result = copy_of(&search->result);
    pthread_mutex_unlock(&search->lock);
    return result;
}

void episode_search_free(EpisodeSearch *search)
{
    if (!search)
        return;
    for (size_t at = 0; at < search->processes.count; at++)
        process_search_done(&search->processes.items[at].value);
    map_done(&search->processes);
    episodes_done(&search->log);
    episodes_done(&search->result);
    lens_free(search->lens);
    vec_done(&search->levels);
    pthread_mutex_destroy(&search->lock);
    free(search);
}
