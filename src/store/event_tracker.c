#include "store/event_tracker.h"

enum {
    FEWEST_TICKS = 3, /* at a low rate, one tick's weight alone would pass the threshold */
    MOST_STACKS = 4096,
};

static void catch_up(EventTracker *tracker, const TrackerClock *clock)
{
    if (!tracker->in_sight)
        return;
    int64_t *stack_ns = tracker->stack_ns.count < MOST_STACKS
                            ? map_slot(&tracker->stack_ns, tracker->stack)
                            : map_find(&tracker->stack_ns, tracker->stack);
    if (stack_ns)
        *stack_ns += MAX(clock->last_tick_ns - tracker->seen_ns, 0);
    tracker->seen_ns = clock->last_tick_ns;
    tracker->end_tick = clock->tick_count;
    tracker->event.length_ns = tracker->seen_ns - tracker->event.start_ns;
}

typedef struct {
    int64_t self_ns, calls_ns, heaviest_ns;
    StackId heaviest; /* of its calls */
} CallTimes;

static int compare_latest(const void *left, const void *right)
{
    return COMPARE(*(const StackId *)right, *(const StackId *)left);
}

/* Follows the heaviest call at each level. The commonest single stack would be a short sleep
 * rather than a long computation that is spread over many lines. */
static StackId heaviest_stack(const EventTracker *tracker, const Symbols *symbols)
{
    MAP(StackId, CallTimes) nodes = {0};
    VEC(StackId) order = {0};
    map_add(&nodes, 0);
    for (size_t at = 0; at < tracker->stack_ns.count; at++) {
        StackId stack = tracker->stack_ns.items[at].key;
        for (StackId id = stack; map_add(&nodes, id); id = symbols_stack(symbols, id)->parent)
            vec_push(&order, id);
        map_slot(&nodes, stack)->self_ns = tracker->stack_ns.items[at].value;
    }
    vec_sort(&order, compare_latest); /* so each comes before its caller */
    for (size_t at = 0; at < order.count; at++) {
        const CallTimes *node = map_slot(&nodes, order.items[at]);
        int64_t total_ns = node->self_ns + node->calls_ns;
        CallTimes *caller = map_slot(&nodes, symbols_stack(symbols, order.items[at])->parent);
        caller->calls_ns += total_ns;
        if (total_ns > caller->heaviest_ns || !caller->heaviest) {
            caller->heaviest_ns = total_ns;
            caller->heaviest = order.items[at];
        }
    }
    StackId stack = 0;
    for (const CallTimes *node;
         (node = map_slot(&nodes, stack))->heaviest && node->calls_ns >= node->self_ns;)
        stack = node->heaviest;
    map_done(&nodes);
    vec_done(&order);
    return stack;
}

void event_tracker_report(EventTracker *tracker, const TrackerClock *clock, bool unfinished,
                          Segment *segment)
{
    if (!tracker->active)
        return;
    catch_up(tracker, clock);
    if (tracker->event.length_ns <= clock->threshold_ns ||
        tracker->end_tick - tracker->first_tick < FEWEST_TICKS)
        return;
    Event event = tracker->event;
    event.stack = heaviest_stack(tracker, clock->symbols);
    uint32_t depth = symbols_stack(clock->symbols, event.stack)->depth;
    event.task_depth = (uint16_t)MIN(event.task_depth, depth);
    event.task_name = segment_add_text(segment, buffer_text(&tracker->task_name));
    event.unfinished = unfinished;
    vec_push(&segment->events, event);
}

void event_tracker_end(EventTracker *tracker, const TrackerClock *clock, Segment *segment)
{
    if (!tracker->active)
        return;
    event_tracker_report(tracker, clock, false, segment);
    tracker->active = false;
    if (tracker->stack_ns.count > 32)
        map_done(&tracker->stack_ns);
    map_clear(&tracker->stack_ns);
}

static bool shows_one(EventKind kind, const ThreadChange *change)
{
    return change->states & (kind == EVENT_STALL ? STATE_LOOP_BUSY : STATE_GC);
}

static bool shows_the_same(const EventTracker *tracker, const ThreadChange *change)
{
    return shows_one(tracker->event.kind, change) &&
           (tracker->event.kind != EVENT_STALL ||
            (change->task == tracker->event.task && change->step == tracker->step));
}

static void begin(EventTracker *tracker, const TrackerClock *clock, const Tick *tick,
                  const ThreadChange *change, const char *task_name)
{
    tracker->event = (Event){.kind = tracker->event.kind,
                             .start_ns = MAX(tick->time_ns - tick->weight_ns, clock->last_tick_ns),
                             .tid = change->tid,
                             .task = change->task,
                             .task_depth = change->task_depth};
    tracker->active = true;
    tracker->step = change->step;
    tracker->first_tick = tracker->end_tick = clock->tick_count;
    tracker->seen_ns = tracker->event.start_ns;
    tracker->task_name.count = 0;
    buffer_add_text(&tracker->task_name, task_name);
}

void event_tracker_change(EventTracker *tracker, const TrackerClock *clock, const Tick *tick,
                          const ThreadChange *change, const char *task_name, Segment *segment)
{
    if (tracker->active) {
        catch_up(tracker, clock);
        bool same = shows_the_same(tracker, change);
        /* A stack that could not be read proves nothing: the next one that can be will tell. */
        if (!same && change->flaws & FLAW(UNREADABLE_FRAME)) {
            tracker->in_sight = false;
            return;
        }
        if (!same || tick->time_ns - tracker->seen_ns > clock->gap_ns)
            event_tracker_end(tracker, clock, segment);
    }
    if (!tracker->active && shows_one(tracker->event.kind, change))
        begin(tracker, clock, tick, change, task_name);
    tracker->in_sight = tracker->active;
    tracker->stack = change->stack;
}

void event_tracker_migrate(EventTracker *tracker, Projection *projection)
{
    __typeof__(tracker->stack_ns) moved = {0};
    for (size_t at = 0; at < tracker->stack_ns.count; at++)
        *map_slot(&moved, projection_stack(projection, tracker->stack_ns.items[at].key)) +=
            tracker->stack_ns.items[at].value;
    map_done(&tracker->stack_ns);
    tracker->stack_ns = moved;
    tracker->stack = tracker->active ? projection_stack(projection, tracker->stack) : 0;
}

void event_tracker_done(EventTracker *tracker)
{
    map_done(&tracker->stack_ns);
    vec_done(&tracker->task_name);
}
