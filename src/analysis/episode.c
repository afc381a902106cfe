#include "analysis/episode.h"

enum {
    FEWEST_TICKS = 3, /* at a low rate, one tick's weight alone would pass the threshold */
    MOST_STACKS = 4096,
};

static void catch_up(Episode *episode, const EpisodeClock *clock)
{
    if (!episode->in_sight)
        return;
    uint64_t *stack_ns = episode->stack_ns.count < MOST_STACKS
                             ? map_slot(&episode->stack_ns, episode->stack)
                             : map_find(&episode->stack_ns, episode->stack);
    if (stack_ns)
        *stack_ns += (uint64_t)MAX(clock->last_tick_ns - episode->seen_ns, 0);
    episode->seen_ns = clock->last_tick_ns;
    episode->end_tick = clock->tick_count;
    episode->event.length_ns = episode->seen_ns - episode->event.start_ns;
}

/* Follows the heaviest call at each level. The commonest single stack would be a short sleep
 * rather than a long computation that is spread over many lines. */
static StackId heaviest_stack(const Episode *episode, const EpisodeClock *clock)
{
    StackTree *tree = clock->scratch;
    const MapEntry *entry;
    for (size_t at = 0; (entry = map_next(&episode->stack_ns, &at));)
        stack_tree_add(tree, clock->symbols, (StackId)entry->key,
                       &(Tally){.ns[MEASURE_TIME] = (int64_t)entry->value, .count = 1});
    stack_tree_sum(tree);
    const StackNode *nodes = tree->nodes.items;
    uint32_t node = 0;
    for (uint32_t child = nodes[0].first_child; child; child = nodes[node].first_child) {
        uint32_t best = child;
        int64_t calls_ns = nodes[node].total.ns[MEASURE_TIME] - nodes[node].self.ns[MEASURE_TIME];
        if (calls_ns < nodes[node].self.ns[MEASURE_TIME])
            break;
        for (; child; child = nodes[child].next_sibling)
            if (nodes[child].total.ns[MEASURE_TIME] > nodes[best].total.ns[MEASURE_TIME])
                best = child;
        node = best;
    }
    StackId stack = nodes[node].stack;
    stack_tree_clear(tree);
    return stack;
}

void episode_report(Episode *episode, const EpisodeClock *clock, bool unfinished, Segment *segment)
{
    if (!episode->active)
        return;
    catch_up(episode, clock);
    if (episode->event.length_ns <= clock->threshold_ns ||
        episode->end_tick - episode->first_tick < FEWEST_TICKS)
        return;
    Event event = episode->event;
    event.stack = heaviest_stack(episode, clock);
    uint32_t depth = symbols_stack(clock->symbols, event.stack)->depth;
    event.task_depth = (uint16_t)MIN(event.task_depth, depth);
    event.task_name = segment_add_text(segment, buffer_text(&episode->task_name));
    event.unfinished = unfinished;
    vec_push(&segment->events, event);
}

void episode_end(Episode *episode, const EpisodeClock *clock, Segment *segment)
{
    if (!episode->active)
        return;
    episode_report(episode, clock, false, segment);
    episode->active = false;
    if (episode->stack_ns.capacity > 64)
        map_done(&episode->stack_ns);
    map_clear(&episode->stack_ns);
}

static bool shows_one(EventKind kind, const ThreadChange *change)
{
    return change->states & (kind == EVENT_STALL ? STATE_LOOP_BUSY : STATE_GC);
}

static bool shows_the_same(const Episode *episode, const ThreadChange *change)
{
    return shows_one(episode->event.kind, change) &&
           (episode->event.kind != EVENT_STALL ||
            (change->task == episode->event.task && change->step == episode->step));
}

static void begin(Episode *episode, const EpisodeClock *clock, const Tick *tick,
                  const ThreadChange *change, const char *task_name)
{
    episode->event = (Event){.kind = episode->event.kind,
                             .start_ns = MAX(tick->time_ns - tick->weight_ns, clock->last_tick_ns),
                             .tid = change->tid,
                             .task = change->task,
                             .task_depth = change->task_depth};
    episode->active = true;
    episode->step = change->step;
    episode->first_tick = episode->end_tick = clock->tick_count;
    episode->seen_ns = episode->event.start_ns;
    episode->task_name.count = 0;
    buffer_add_text(&episode->task_name, task_name);
}

void episode_change(Episode *episode, const EpisodeClock *clock, const Tick *tick,
                    const ThreadChange *change, const char *task_name, Segment *segment)
{
    if (episode->active) {
        catch_up(episode, clock);
        bool same = shows_the_same(episode, change);
        /* A stack that could not be read proves nothing: the next one that can be will tell. */
        if (!same && change->flaws & FLAW(UNREADABLE_FRAME)) {
            episode->in_sight = false;
            return;
        }
        if (!same || tick->time_ns - episode->seen_ns > clock->gap_ns)
            episode_end(episode, clock, segment);
    }
    if (!episode->active && shows_one(episode->event.kind, change))
        begin(episode, clock, tick, change, task_name);
    episode->in_sight = episode->active;
    episode->stack = change->stack;
}

void episode_done(Episode *episode)
{
    map_done(&episode->stack_ns);
    vec_done(&episode->task_name);
}
