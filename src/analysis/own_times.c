#include "analysis/own_times.h"

void spent_times_add(SpentTimes *sum, const SpentTimes *more)
{
    for (int spent = 0; spent < SPENT_COUNT; spent++)
        sum->ns[spent] += more->ns[spent];
    sum->wall_ns += more->wall_ns;
}

static Spent spent_on(States states, WaitKind wait)
{
    if (states & STATE_WANTS_GIL)
        return SPENT_GIL;
    if (states & STATE_ON_CPU)
        return SPENT_CPU;
    switch (wait) {
    case WAIT_POLL:
    case WAIT_CHILD:
    case WAIT_FILE:
    case WAIT_PIPE:
    case WAIT_SOCKET:
        return SPENT_IO;
    case WAIT_UNKNOWN:
    case WAIT_SLEEP:
    case WAIT_SIGNAL:
    case WAIT_OTHER:
        return SPENT_OTHER;
    default:
        return SPENT_LOCK;
    }
}

static void count_samples(void *self, const Samples *samples, int sign)
{
    OwnTimes *times = self;
    const Symbols *symbols = times->window.symbols;
    OwnCode code = own_code_of(&times->reader, symbols, samples->stack, samples->task_depth);
    const Wait *wait = symbols_wait(symbols, samples->wait);
    Spent spent_as = spent_on(samples->states, wait->kind);
    /* Outside a request, a task that sleeps is a timer, and holds nothing up. */
    bool is_timer = samples->waiting && spent_as == SPENT_OTHER && !code.in_request &&
                    !(wait->flags & WAIT_IN_REQUEST);
    if ((samples->waiting && !code.line) || (is_timer && times->window.options.no_idle))
        return;
    const Frame *frame = symbols_frame(symbols, code.line);
    OwnLine line = {code.entry, frame->function, frame->line,
                    symbols_frame(symbols, code.callee)->function,
                    code.callee ? 0 : origin_c_function(symbols, samples->stack)};
    int64_t weight_ns = sign * samples->weight_ns;
    SpentTimes *spent = map_slot(&times->lines, line);
    spent->ns[spent_as] += weight_ns;
    spent->wall_ns += weight_ns;
    if (spent->wall_ns == 0)
        map_remove(&times->lines, line);
    times->all.ns[spent_as] += weight_ns;
    times->all.wall_ns += weight_ns;
    times->working_own_ns += code.line && !samples->idle && !is_timer ? weight_ns : 0;
}

/* Thousands of tasks may wait in a row at one place, so they are counted together. */
static void count_slice(void *self, const Slice *slice, int sign)
{
    (void)slice;
    OwnTimes *times = self;
    Samples tasks = {.waiting = true};
    for (Samples samples; lens_next(times->window.lens, &samples);) {
        if (!samples.waiting) {
            count_samples(times, &samples, sign);
        } else if (samples.stack == tasks.stack && samples.wait == tasks.wait &&
                   samples.idle == tasks.idle) {
            tasks.weight_ns += samples.weight_ns;
        } else {
            count_samples(times, &tasks, sign);
            tasks = samples;
        }
    }
    count_samples(times, &tasks, sign);
}

static LensOptions narrow_to_any_mode(const LensOptions *asked)
{
    LensOptions options = options_for_threads(asked);
    options.every_task = true;
    return options;
}

static LensOptions narrow(const LensOptions *asked)
{
    LensOptions options = narrow_to_any_mode(asked);
    options.mode = asked->mode;
    options.no_idle = asked->no_idle;
    return options;
}

static void clear(void *self)
{
    OwnTimes *times = self;
    map_done(&times->lines);
    own_code_done(&times->reader);
}

const StatisticType OWN_TIMES_STATISTIC = {
    .size_bytes = sizeof(OwnTimes),
    .narrow = narrow,
    .skips_ends = true,
    .count = count_slice,
    .count_evicted = count_samples,
    .clear = clear,
};

const StatisticType ALL_OWN_TIMES_STATISTIC = {
    .size_bytes = sizeof(OwnTimes),
    .narrow = narrow_to_any_mode,
    .skips_ends = true,
    .count = count_slice,
    .count_evicted = count_samples,
    .clear = clear,
};
