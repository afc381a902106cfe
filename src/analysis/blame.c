#include "analysis/blame.h"

#include "model/origin.h"

enum { MOST_REMEMBERED = 1 << 17 };

/* The frames beneath this are not at fault. A loop may have no frames of its own to stop at. */
static uint32_t skipped_depth(const Symbols *symbols, const Samples *samples)
{
    if (samples->task || !(samples->states & STATE_IN_LOOP))
        return samples->task_depth;
    uint32_t depth = symbols_stack(symbols, samples->stack)->depth;
    if (!(samples->states & STATE_LOOP_BUSY))
        return depth;
    StackId stack = samples->stack;
    while (stack && symbols_leaf_kind(symbols, stack) != FRAME_PYTHON)
        stack = symbols_stack(symbols, stack)->parent;
    return stack ? symbols_stack(symbols, stack)->depth - 1 : depth;
}

/* Finalizers run above the collection, and did not set it off. */
static StackId beneath_collection(const Symbols *symbols, StackId stack)
{
    for (StackId at = stack; at; at = symbols_stack(symbols, at)->parent)
        if (symbols_leaf_kind(symbols, at) == FRAME_GC)
            return at;
    return stack;
}

static BlamedFrames find_frames(const Symbols *symbols, Samples samples)
{
    if (samples.states & STATE_GC)
        samples.stack = beneath_collection(symbols, samples.stack);
    /* The last frame that could be read is a caller of the line at fault, not that line. */
    if (symbols_leaf_kind(symbols, samples.stack) == FRAME_UNREADABLE)
        return (BlamedFrames){0};
    uint32_t skipped = skipped_depth(symbols, &samples);
    return (BlamedFrames){origin_blame_closely(symbols, samples.stack, skipped),
                          origin_blame_above(symbols, samples.stack, skipped)};
}

static BlamedFrames frames_of(Blame *blame, const Samples *samples)
{
    if (blame->frames_of_stack.count >= MOST_REMEMBERED)
        map_clear(&blame->frames_of_stack);
    BlamedStack key = {samples->stack, samples->task_depth,
                       samples->states & (STATE_GC | STATE_IN_LOOP | STATE_LOOP_BUSY),
                       samples->task != 0};
    size_t known = blame->frames_of_stack.count;
    BlamedFrames *frames = map_slot(&blame->frames_of_stack, key);
    if (blame->frames_of_stack.count > known)
        *frames = find_frames(blame->window.symbols, *samples);
    return *frames;
}

static void charge_line(Blame *blame, BlamedLineKey key, FrameId id, int64_t weight_ns)
{
    if (!id)
        return;
    const Frame *frame = symbols_frame(blame->window.symbols, id);
    key.function = frame->function;
    key.line = frame->line;
    BlamedLine *line = map_slot(&blame->lines, key);
    *line = (BlamedLine){.frame = id, .ns = line->ns + weight_ns};
    if (line->ns == 0)
        map_remove(&blame->lines, key);
}

static void count_samples(Blame *blame, ProcessBlame *process, const Samples *samples, int sign)
{
    static const States STATES[CHARGE_COUNT] = {STATE_ON_CPU, STATE_HOLDS_GIL, STATE_GC,
                                                STATE_LOOP_BUSY};
    States states = samples->states;
    int64_t weight_ns = sign * samples->weight_ns;
    int64_t count = sign * (int64_t)samples->count;
    int64_t degraded = states & STATE_DEGRADED ? count : 0;
    process->samples += count;
    process->degraded_samples += degraded;
    process->wants_gil_ns += states & STATE_WANTS_GIL ? weight_ns : 0;
    process->waits_cpu_ns += states & STATE_WAITS_CPU ? weight_ns : 0;
    if (states & (STATE_ON_CPU | STATE_WAITS_CPU | STATE_HOLDS_GIL | STATE_GC)) {
        process->busy_samples += count;
        process->degraded_busy_samples += degraded;
    } else if (!(states & STATE_LOOP_BUSY)) {
        return;
    }
    BlamedFrames frames = frames_of(blame, samples);
    for (int charge = 0; charge < CHARGE_COUNT; charge++) {
        if (!(states & STATES[charge]))
            continue;
        process->charged_ns[charge] += weight_ns;
        BlamedLineKey key = {.process = process->key,
                             .loop = charge == CHARGE_LOOP ? samples->thread->tid : 0,
                             .charge = (uint8_t)charge};
        if (charge == CHARGE_CPU && states & STATE_GC)
            continue;
        FrameId frame = charge == CHARGE_CPU ? frames.closely : frames.anywhere;
        charge_line(blame, key, frame, weight_ns);
        key.c_function = origin_c_function(blame->window.symbols, samples->stack);
        if (key.c_function)
            charge_line(blame, key, frame, weight_ns);
    }
}

static void count_slice(void *self, const Slice *slice, int sign)
{
    Blame *blame = self;
    ProcessKey key = process_key(&slice->segment->process);
    ProcessBlame *process = map_slot(&blame->processes, key);
    const Tick *ticks;
    uint32_t tick_count = slice_ticks(slice, &ticks);
    process->key = key;
    process->ticks += sign * (int64_t)tick_count;
    process->span_ns += sign * (slice_end_ns(slice) - slice_start_ns(slice));
    process->elapsed_ns += tick_count ? sign * ticks_weight_ns(ticks, tick_count) : 0;
    for (Samples samples; lens_next(blame->window.lens, &samples);)
        count_samples(blame, process, &samples, sign);
    if (process->ticks == 0 && process->span_ns == 0)
        map_remove(&blame->processes, key);
}

static void finish(void *self)
{
    Blame *blame = self;
    map_clear(&blame->heaviest);
    for (size_t at = 0; at < blame->lines.count; at++) {
        BlamedLineKey key = blame->lines.items[at].key;
        BlamedLine *heaviest =
            map_slot(&blame->heaviest, (BlamedLineKey){key.process, key.loop, key.charge, 0, 0, 0});
        if (!key.c_function && blame->lines.items[at].value.ns > heaviest->ns)
            *heaviest = blame->lines.items[at].value;
    }
    for (size_t at = 0; at < blame->lines.count; at++) {
        BlamedLineKey key = blame->lines.items[at].key;
        BlamedLine *heaviest =
            map_slot(&blame->heaviest, (BlamedLineKey){key.process, key.loop, key.charge, 0, 0, 0});
        const Frame *frame = symbols_frame(blame->window.symbols, heaviest->frame);
        if (key.c_function && key.function == frame->function && key.line == frame->line &&
            2 * blame->lines.items[at].value.ns > heaviest->ns)
            heaviest->c_function = key.c_function;
    }
}

BlamedLine blame_heaviest(const Blame *blame, ProcessKey process, ThreadId loop, Charge charge)
{
    const BlamedLine *line =
        map_find(&blame->heaviest, (BlamedLineKey){process, loop, (uint8_t)charge, 0, 0, 0});
    return line ? *line : (BlamedLine){0};
}

static void clear(void *self)
{
    Blame *blame = self;
    map_done(&blame->processes);
    map_done(&blame->lines);
    map_done(&blame->heaviest);
    map_done(&blame->frames_of_stack);
}

const StatisticType BLAME_STATISTIC = {
    .size_bytes = sizeof(Blame),
    .narrow = options_for_threads,
    .skips_ends = true,
    .count = count_slice,
    .finish = finish,
    .clear = clear,
};
