#include "analysis/waits.h"

#include <string.h>

#include "model/origin.h"
#include "model/wait_text.h"

#define UNANSWERED_NS (150 * NS_PER_MS)

static bool is_idle(const Symbols *symbols, WaitId wait)
{
    return symbols_wait(symbols, wait)->flags & WAIT_IDLE;
}

static void count_census(WaitTable *table, ProcessKey process, const Census *census,
                         int64_t weight_ns)
{
    WaitPart last = {0};
    int64_t *sum = NULL; /* like tasks lie together */
    for (size_t at = 0; at < census->tasks.count; at++) {
        const Task *task = &census->tasks.items[at];
        if (!task_is_shown(process, task, &table->window.options))
            continue;
        if (!is_idle(table->window.symbols, task->wait) &&
            (task->wait || !(task->flags & TASK_HAS_CHILD)))
            table->task_ns += weight_ns;
        if (!task->wait)
            continue;
        if (!sum || task->wait != last.wait || task->stack != last.stack) {
            last = (WaitPart){process, task->wait, task->stack, 0, true};
            sum = map_slot(&table->parts, last);
        }
        *sum += weight_ns;
    }
}

static void count_slice(void *self, const Slice *slice, int sign)
{
    WaitTable *table = self;
    const Segment *segment = slice->segment;
    ProcessKey process = segment_process(segment);
    for (Samples samples; lens_next(table->window.lens, &samples);) {
        if (!is_idle(table->window.symbols, samples.wait))
            table->thread_ns += sign * samples.weight_ns;
        if (samples.wait)
            *map_slot(&table->parts, (WaitPart){process, samples.wait, samples.stack,
                                                samples.task_depth, false}) +=
                sign * samples.weight_ns;
    }
    for (size_t at = 0; at < segment->censuses.count; at++) {
        const Census *census = segment->censuses.items[at];
        int64_t time_ns = census->tick.time_ns;
        if (time_ns > slice->from_ns && (!slice->to_ns || time_ns <= slice->to_ns))
            count_census(table, process, census, sign * census->tick.weight_ns);
    }
}

FrameId wait_part_line(const Symbols *symbols, const WaitPart *part)
{
    return origin_blame_above(symbols, part->stack, part->task_depth);
}

static WaitRowKey key_of(const Symbols *symbols, const WaitPart *part)
{
    const Wait *wait = symbols_wait(symbols, part->wait);
    const Frame *frame = symbols_frame(symbols, wait_part_line(symbols, part));
    WaitGroup group = wait->flags & WAIT_IDLE ? WAITS_FOR_WORK
                      : part->is_task         ? WAITS_OF_TASKS
                                              : WAITS_OF_THREADS;
    /* An object that has only an address is often new for each call. */
    StringId on = *symbols_string(symbols, wait->on) == '<' ? NO_INDEX : wait->on;
    return (WaitRowKey){(uint16_t)group, wait->kind, wait->call, on, frame->function, frame->line};
}

static void make_rows(WaitTable *table)
{
    const Symbols *symbols = table->window.symbols;
    MAP(uint64_t, int64_t) held = {0}; /* by row and line */
    for (size_t at = table->parts.count; at--;) {
        WaitPart part = table->parts.items[at].key;
        int64_t time_ns = table->parts.items[at].value;
        if (time_ns <= 0) {
            map_remove(&table->parts, part);
            continue;
        }
        WaitRowKey key = key_of(symbols, &part);
        uint32_t number = map_number(&table->rows, key);
        WaitRow *row = &table->rows.items[number].value;
        row->time_ns += time_ns;
        table->group_ns[key.group] += time_ns;
        row->is_of_several |= row->wait && symbols_wait(symbols, row->wait)->on !=
                                               symbols_wait(symbols, part.wait)->on;
        if (time_ns > row->part_ns) {
            row->part_ns = time_ns;
            row->wait = part.wait;
            row->stack = part.stack;
        }
        FrameId line = symbols_wait(symbols, part.wait)->held_at;
        int64_t held_ns = line ? *map_slot(&held, pair_key(number, line)) += time_ns : 0;
        if (held_ns > row->held_ns) {
            row->held_ns = held_ns;
            row->held_at = line;
        }
    }
    map_done(&held);
}

static void finish(void *self)
{
    WaitTable *table = self;
    map_clear(&table->rows);
    memset(table->group_ns, 0, sizeof table->group_ns);
    make_rows(table);
    WaitingList list = {0};
    for (size_t process = 0; process < table->window.ends.count; process++) {
        waiting_list(&table->window.ends.items[process], &list);
        WaitRow *row = NULL;
        for (size_t at = 0; at < list.count; at++) {
            const Waiting *one = &list.items[at];
            if (!at || memcmp(&one->part, &one[-1].part, sizeof one->part) != 0)
                row = map_find(&table->rows, key_of(table->window.symbols, &one->part));
            if (!row || !thread_is_shown(one->part.process, one->tid, &table->window.options))
                continue;
            row->waiting_now++;
            row->is_stuck |=
                wait_rank(table->window.symbols, one->part.wait, one->waited_ns) == RANK_STUCK;
        }
    }
    vec_done(&list);
}

static void clear(void *self)
{
    WaitTable *table = self;
    map_done(&table->rows);
    map_done(&table->parts);
}

const StatisticType WAITS_STATISTIC = {
    .size_bytes = sizeof(WaitTable),
    .narrow = options_for_threads,
    .count = count_slice,
    .finish = finish,
    .clear = clear,
};

/* The newest sleeps of an open segment have yet to be explained. A thread that keeps waiting in one
 * place is shown with what it waited for there a moment before. */
static const Run *explained_run(const Segment *segment, const Run *run, const Run *earlier)
{
    if (!run->wait || !segment->is_open || !earlier || earlier == run ||
        earlier->stack != run->stack)
        return run;
    const Tick *ticks = segment->ticks.items;
    return ticks[run->first_tick].time_ns -
                       ticks[earlier->first_tick + earlier->tick_count - 1].time_ns <
                   UNANSWERED_NS
               ? earlier
               : run;
}

void waiting_list_threads(const ProcessEnd *end, WaitingList *list)
{
    const Segment *segment = end->ticked;
    VEC(const Run *) explained = {0}; /* each thread's latest wait with an object */
    list->count = 0;
    vec_extend(&explained, segment ? segment->threads.count : 0);
    for (size_t at = 0; end->present && segment && at < segment->runs.count; at++) {
        const Run *run = &segment->runs.items[at];
        const Thread *thread = &segment->threads.items[run->thread];
        if (run->wait && symbols_wait(segment->symbols, run->wait)->on)
            explained.items[run->thread] = run;
        if (end->last_tick - run->first_tick >= run->tick_count)
            continue;
        const Run *shown = explained_run(segment, run, explained.items[run->thread]);
        if (shown->wait)
            vec_push(list, (Waiting){{segment_process(segment), shown->wait, run->stack,
                                      run->task_depth, false},
                                     thread->tid,
                                     thread->tid,
                                     segment_text(segment, thread->name),
                                     shown == run ? run->waited_ms * NS_PER_MS : 0,
                                     run->thread});
    }
    vec_done(&explained);
}

void waiting_list(const ProcessEnd *end, WaitingList *list)
{
    ProcessKey process = segment_process(end->newest);
    waiting_list_threads(end, list);
    for (size_t at = 0; end->present && end->census && at < end->census->tasks.count; at++) {
        const Task *task = &end->census->tasks.items[at];
        if (task->wait)
            vec_push(list, (Waiting){{process, task->wait, task->stack, 0, true},
                                     task->id,
                                     task->tid,
                                     census_name(end->census, task),
                                     task->waited_ms * NS_PER_MS,
                                     (uint32_t)at});
    }
}
