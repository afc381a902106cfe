#include "store/wait_log.h"

typedef struct {
    Segment *segment;
    __typeof__(((Segment *)NULL)->runs) runs;
    VEC(uint32_t) last_of_thread; /* indexes into `runs`, or NO_INDEX */
} Rewrite;

void wait_log_add_run(WaitLog *log, uint64_t serial, WaitOutline outline)
{
    vec_push(&log->sleeps, (RunSleep){serial, outline});
    log->newest_serial = MAX(log->newest_serial, serial);
}

void wait_log_add_answers(WaitLog *log, const WaitAnswers *answers, Projection *projection)
{
    for (size_t at = 0; at < answers->count; at++) {
        WaitAnswer answer = answers->items[at];
        answer.wait = projection ? projection_wait(projection, answer.wait) : answer.wait;
        vec_push(&log->answers, answer);
    }
}

static int compare_answers(const void *left_item, const void *right_item)
{
    const WaitAnswer *left = left_item;
    const WaitAnswer *right = right_item;
    return left->serial != right->serial ? COMPARE(left->serial, right->serial)
                                         : COMPARE(left->from_ns, right->from_ns);
}

/* The index of the sleep's first answer, or of the next sleep's. */
static size_t find_answers(const WaitAnswers *answers, uint64_t serial)
{
    return BISECT(at, answers->count, answers->items[at].serial < serial);
}

static void add_run(Rewrite *rewrite, const Run *run)
{
    if (symbols_wait(rewrite->segment->symbols, run->wait)->flags & WAIT_UNREAD)
        rewrite->segment->counters.of[COUNTER_UNKNOWN_WAIT] += run->tick_count;
    uint32_t *index = &rewrite->last_of_thread.items[run->thread];
    Run *last = *index == NO_INDEX ? NULL : &rewrite->runs.items[*index];
    if (last && run->wait && last->wait == run->wait && last->waited_ms == run->waited_ms &&
        last->first_tick + last->tick_count == run->first_tick && last->stack == run->stack &&
        last->states == run->states && last->task == run->task &&
        last->task_depth == run->task_depth) {
        last->tick_count += run->tick_count;
        return;
    }
    *index = (uint32_t)rewrite->runs.count;
    vec_push(&rewrite->runs, *run);
}

static void add_answered(Rewrite *rewrite, Run run, const WaitAnswer *answer, const WaitAnswer *end)
{
    const Tick *ticks = rewrite->segment->ticks.items;
    for (uint32_t left = run.tick_count; left; answer++) {
        const Tick *first = &ticks[run.first_tick];
        run.tick_count = answer + 1 == end ? left : ticks_until(first, left, answer[1].from_ns);
        if (!run.tick_count)
            continue;
        int64_t waited_ns = MIN(first->time_ns, answer->proved_ns) - answer->since_ns;
        run.wait = answer->wait;
        run.waited_ms = (uint32_t)MIN(MAX(waited_ns, 0) / NS_PER_MS, UINT32_MAX);
        add_run(rewrite, &run);
        run.first_tick += run.tick_count;
        left -= run.tick_count;
    }
}

void wait_log_apply(WaitLog *log, Segment *segment)
{
    if (!log->newest_serial)
        return;
    Rewrite rewrite = {.segment = segment};
    while (rewrite.last_of_thread.count < segment->threads.count)
        vec_push(&rewrite.last_of_thread, NO_INDEX);
    vec_reserve(&rewrite.runs, segment->runs.count);
    const WaitAnswers *answers = &log->answers;
    vec_sort(answers, compare_answers);
    for (size_t at = 0; at < segment->runs.count; at++) {
        Run run = segment->runs.items[at];
        uint64_t serial = log->sleeps.items[at].serial;
        WaitOutline outline = log->sleeps.items[at].outline;
        size_t first = serial ? find_answers(answers, serial) : 0;
        size_t end = serial ? find_answers(answers, serial + 1) : 0;
        if (first < end) {
            add_answered(&rewrite, run, answers->items + first, answers->items + end);
            continue;
        }
        if (serial)
            run.wait = symbols_intern_wait(
                segment->symbols,
                (Wait){.kind = outline.kind,
                       .flags = outline.flags,
                       .call = symbols_intern_string(segment->symbols, outline.call)});
        add_run(&rewrite, &run);
    }
    vec_done(&segment->runs);
    segment->runs = rewrite.runs;
    vec_done(&rewrite.last_of_thread);
}

void wait_log_begin_segment(WaitLog *log, const Segment *sealed)
{
    WaitAnswers *answers = &log->answers;
    size_t kept = 0;
    for (size_t at = 0; at < answers->count; at++) {
        WaitAnswer answer = answers->items[at];
        const WaitAnswer *next = at + 1 < answers->count ? &answers->items[at + 1] : NULL;
        bool is_replaced = next && next->serial == answer.serial && next->from_ns <= sealed->end_ns;
        if (answer.serial > log->newest_serial ||
            (!is_replaced && map_find(&log->lasting, answer.serial)))
            answers->items[kept++] = answer;
    }
    answers->count = kept;
    log->sleeps.count = 0;
    map_clear(&log->lasting);
}

void wait_log_migrate(WaitLog *log, Projection *projection)
{
    for (size_t at = 0; at < log->answers.count; at++)
        log->answers.items[at].wait = projection_wait(projection, log->answers.items[at].wait);
}

void wait_log_done(WaitLog *log)
{
    vec_done(&log->sleeps);
    vec_done(&log->answers);
    map_done(&log->lasting);
}
