#include "analysis/comparison.h"

typedef struct {
    int64_t all_ns, inside_ns, line_ns;
    int32_t line;
} FunctionSum;

static LensOptions narrow(const LensOptions *asked)
{
    LensOptions options = *asked;
    options.async = ASYNC_OFF;
    options.own_leaves = true;
    return options;
}

static void count_slice(void *self, const Slice *slice, int sign)
{
    (void)slice;
    Comparison *comparison = self;
    const Symbols *symbols = lens_symbols(comparison->window.lens);
    for (Samples samples; lens_next(comparison->window.lens, &samples);)
        if (samples.stack)
            *map_slot(&comparison->all_ns, symbols_stack(symbols, samples.stack)->frame) +=
                sign * samples.weight_ns;
}

static void finish(void *self)
{
    Comparison *comparison = self;
    const Symbols *symbols = comparison->symbols = lens_symbols(comparison->window.lens);
    Comparison inside = {.window.lens = comparison->window.lens};
    const Snapshot *snapshot = comparison->window.snapshot;
    const LensOptions *asked = &comparison->window.asked;
    window_count_part(&comparison->window, asked->from_ns, asked->to_ns, count_slice, &inside);
    int64_t end_ns = asked->to_ns ? MIN(asked->to_ns, snapshot->end_ns) : snapshot->end_ns;
    comparison->inside_ns = MAX(end_ns - MAX(asked->from_ns, snapshot->start_ns), 0);
    comparison->rest_ns = snapshot->end_ns - snapshot->start_ns - comparison->inside_ns;

    MAP(FunctionId, FunctionSum) sums = {0};
    for (size_t at = 0; at < comparison->all_ns.count; at++) {
        FrameId id = comparison->all_ns.items[at].key;
        const Frame *frame = symbols_frame(symbols, id);
        FunctionSum *sum = map_slot(&sums, frame->function);
        int64_t inside_ns = *map_slot(&inside.all_ns, id);
        sum->all_ns += comparison->all_ns.items[at].value;
        sum->inside_ns += inside_ns;
        if (inside_ns > sum->line_ns) {
            sum->line_ns = inside_ns;
            sum->line = frame->line;
        }
    }
    comparison->rows.count = 0;
    for (size_t at = 0; comparison->inside_ns && comparison->rest_ns > 0 && at < sums.count; at++) {
        const FunctionSum *sum = &sums.items[at].value;
        if (sum->all_ns)
            vec_push(&comparison->rows,
                     (ComparedRow){.key = sums.items[at].key,
                                   .function = sums.items[at].key,
                                   .line = sum->line,
                                   .inside = (double)sum->inside_ns / (double)comparison->inside_ns,
                                   .rest = (double)(sum->all_ns - sum->inside_ns) /
                                           (double)comparison->rest_ns});
    }
    map_done(&sums);
    map_done(&inside.all_ns);
}

static void clear(void *self)
{
    Comparison *comparison = self;
    vec_done(&comparison->rows);
    map_done(&comparison->all_ns);
}

const StatisticType COMPARISON_STATISTIC = {
    .size_bytes = sizeof(Comparison),
    .narrow = narrow,
    .whole_history = true,
    .count = count_slice,
    .finish = finish,
    .clear = clear,
};
