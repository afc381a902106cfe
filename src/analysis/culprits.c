#include "analysis/culprits.h"

#include "analysis/origin.h"

enum { MOST_REMEMBERED = 1 << 17, SPARE_ITEMS = 4096 };

static uint32_t process_of(Culprits *culprits, int32_t pid)
{
    uint64_t *known = map_slot(&culprits->process_of, (uint64_t)pid);
    if (!*known) {
        vec_push(&culprits->processes, (ProcessCulprits){.pid = pid});
        *known = culprits->processes.count;
    }
    return (uint32_t)*known - 1;
}

static uint32_t line_of(Culprits *culprits, uint32_t process, FrameId id)
{
    const Frame *frame = symbols_frame(culprits->window.symbols, id);
    uint64_t key = hash_word(process, pair_key(frame->function, (uint32_t)frame->line));
    uint64_t *known = map_slot(&culprits->line_of, key);
    if (!*known) {
        vec_push(&culprits->lines, (ChargedLine){.process = process, .frame = id});
        *known = culprits->lines.count;
    }
    return (uint32_t)*known;
}

/* The frames beneath this are not at fault. A loop may have no frames of its own to stop at. */
static uint32_t floor_of(const Symbols *symbols, const Samples *samples)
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

/* The line that answers for the CPU time, and the one for the rest: two indexes, plus 1. */
static uint64_t find_lines(Culprits *culprits, uint32_t process, Samples samples)
{
    const Symbols *symbols = culprits->window.symbols;
    if (samples.states & STATE_GC)
        samples.stack = beneath_collection(symbols, samples.stack);
    /* The last frame that could be read is a caller of the line at fault, not that line. */
    if (symbols_leaf_kind(symbols, samples.stack) == FRAME_UNREADABLE)
        samples.stack = 0;
    uint32_t floor = floor_of(symbols, &samples);
    uint32_t close =
        line_of(culprits, process, origin_blame_closely(symbols, samples.stack, floor));
    return pair_key(close,
                    line_of(culprits, process, origin_blame_above(symbols, samples.stack, floor)));
}

static void charge_lines(Culprits *culprits, uint32_t process, const Samples *samples,
                         const int64_t *ns)
{
    if (culprits->lines_of_stack.count >= MOST_REMEMBERED)
        map_clear(&culprits->lines_of_stack);
    uint32_t setting = samples->states & (STATE_GC | STATE_IN_LOOP | STATE_LOOP_BUSY);
    setting |= samples->task ? (samples->task_depth + 1) * (STATE_ALL + 1) : 0;
    uint64_t *known =
        map_slot(&culprits->lines_of_stack, hash_word(process, pair_key(samples->stack, setting)));
    if (!*known)
        *known = find_lines(culprits, process, *samples);
    culprits->lines.items[(*known >> 32) - 1].ns[CHARGE_CPU] += ns[CHARGE_GC] ? 0 : ns[CHARGE_CPU];
    ChargedLine *any = &culprits->lines.items[(uint32_t)*known - 1];
    any->ns[CHARGE_GIL] += ns[CHARGE_GIL];
    any->ns[CHARGE_GC] += ns[CHARGE_GC];
}

static void count_samples(Culprits *culprits, uint32_t index, const Samples *samples, int sign)
{
    static const States STATES[CHARGE_COUNT] = {STATE_ON_CPU, STATE_HOLDS_GIL, STATE_GC};
    ProcessCulprits *process = &culprits->processes.items[index];
    int64_t count = sign * (int64_t)samples->count;
    int64_t degraded = samples->states & STATE_DEGRADED ? count : 0;
    process->samples += count;
    process->degraded_samples += degraded;
    process->wants_gil_ns += samples->states & STATE_WANTS_GIL ? sign * samples->weight_ns : 0;
    if (!(samples->states & (STATE_ON_CPU | STATE_HOLDS_GIL | STATE_GC)))
        return;
    process->busy_samples += count;
    process->degraded_busy_samples += degraded;
    int64_t ns[CHARGE_COUNT];
    for (int charge = 0; charge < CHARGE_COUNT; charge++) {
        ns[charge] = samples->states & STATES[charge] ? sign * samples->weight_ns : 0;
        process->charged_ns[charge] += ns[charge];
    }
    charge_lines(culprits, index, samples, ns);
}

static void count_slice(void *context, const Slice *slice, int sign)
{
    Culprits *culprits = context;
    uint32_t index = process_of(culprits, slice->segment->process.pid);
    ProcessCulprits *process = &culprits->processes.items[index];
    const Tick *ticks;
    uint32_t tick_count = slice_ticks(slice, &ticks);
    process->ticks += sign * (int64_t)tick_count;
    process->span_ns += sign * (slice_end_ns(slice) - slice_start_ns(slice));
    process->elapsed_ns += tick_count ? sign * ticks_weight_ns(ticks, tick_count) : 0;
    slice_enter(slice, culprits->lens);
    for (Samples samples; lens_next(culprits->lens, &samples);)
        count_samples(culprits, index, &samples, sign);
}

static bool is_mostly_unused(const Culprits *culprits)
{
    size_t used = 0;
    for (size_t at = 0; at < culprits->lines.count; at++) {
        const int64_t *ns = culprits->lines.items[at].ns;
        used += ns[CHARGE_CPU] || ns[CHARGE_GIL] || ns[CHARGE_GC];
    }
    for (size_t at = 0; at < culprits->processes.count; at++)
        used += culprits->processes.items[at].ticks > 0;
    return culprits->lines.count + culprits->processes.count > 4 * used + SPARE_ITEMS;
}

static void find_heaviest_lines(Culprits *culprits)
{
    for (size_t at = 0; at < culprits->processes.count; at++)
        for (int charge = 0; charge < CHARGE_COUNT; charge++) {
            culprits->processes.items[at].line[charge] = 0;
            culprits->processes.items[at].line_ns[charge] = 0;
        }
    for (size_t at = 0; at < culprits->lines.count; at++) {
        const ChargedLine *line = &culprits->lines.items[at];
        ProcessCulprits *process = &culprits->processes.items[line->process];
        for (int charge = 0; line->frame && charge < CHARGE_COUNT; charge++)
            if (line->ns[charge] > process->line_ns[charge]) {
                process->line_ns[charge] = line->ns[charge];
                process->line[charge] = line->frame;
            }
    }
}

void culprits_update(Culprits *culprits, const Snapshot *snapshot, const LensOptions *options)
{
    LensOptions plain = options_for_threads(options);
    if (window_is_stale(&culprits->window, snapshot, &plain) || is_mostly_unused(culprits)) {
        culprits_done(culprits);
        culprits->lens = lens_new(snapshot->symbols, &plain);
    }
    window_move(&culprits->window, snapshot, &plain, count_slice, culprits);
    find_heaviest_lines(culprits);
}

void culprits_done(Culprits *culprits)
{
    vec_done(&culprits->processes);
    vec_done(&culprits->lines);
    window_done(&culprits->window);
    lens_free(culprits->lens);
    map_done(&culprits->process_of);
    map_done(&culprits->line_of);
    map_done(&culprits->lines_of_stack);
    *culprits = (Culprits){0};
}
