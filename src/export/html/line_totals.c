#include "export/html/line_totals.h"

#include "base/alloc.h"
#include "base/map.h"

/* What one stack adds to its parent. Markers for tasks and native code are passed over: their
 * `line` is NO_INDEX, and their time is that of the line above. So are native frames, but the last
 * of a stack is listed among what that line calls. */
typedef struct {
    StackId above; /* the nearest ancestor that has a line, or 0 */
    FrameId frame;
    FunctionId function;
    uint32_t line, call;
    bool is_library; /* the marker of --own-code: it is called, but its time is the caller's own */
    bool is_compiled;
} Step;

typedef struct MAP_KEY {
    uint32_t caller, callee;
    FunctionId caller_function, callee_function;
} CallKey;

typedef struct {
    LineTotals *tables;
    const Symbols *symbols;
    const PageFiles *files;
    SET(uint64_t) line_numbers;
    SET(CallKey) call_numbers;
} Builder;

static uint32_t line_of(Builder *builder, FrameId id)
{
    const Frame *frame = symbols_frame(builder->symbols, id);
    FrameKind kind = symbols_function(builder->symbols, frame->function)->kind;
    if (kind == FRAME_TASK || kind == FRAME_NATIVE)
        return NO_INDEX;
    uint32_t file = builder->files->index_of_function[frame->function];
    uint32_t number =
        map_number(&builder->line_numbers,
                   pair_key(file, file == NO_INDEX ? frame->function : (uint32_t)frame->line));
    if (number == builder->tables->lines.count)
        vec_push(&builder->tables->lines,
                 (LineTotal){.file = file, .line = frame->line, .function = frame->function});
    return number;
}

static uint32_t call_of(Builder *builder, const Step *caller, const Step *callee)
{
    CallKey key = {caller->line, callee->line, caller->function, callee->function};
    uint32_t number = map_number(&builder->call_numbers, key);
    if (number == builder->tables->calls.count)
        vec_push(&builder->tables->calls, (CallTotal){.caller = key.caller,
                                                      .callee = key.callee,
                                                      .caller_function = key.caller_function,
                                                      .callee_function = key.callee_function});
    return number;
}

/* By StackId. The caller frees it. */
static Step *make_steps(Builder *builder)
{
    uint32_t count = symbols_stack_count(builder->symbols);
    Step *steps = alloc_zeroed(count, sizeof *steps);
    steps[0].line = NO_INDEX;
    for (StackId id = 1; id < count; id++) {
        const Stack *stack = symbols_stack(builder->symbols, id);
        const Step *parent = &steps[stack->parent];
        bool skips_parent = parent->line == NO_INDEX || parent->is_compiled;
        Step step = {.above = skips_parent ? parent->above : stack->parent,
                     .is_compiled = symbols_leaf_kind(builder->symbols, id) == FRAME_COMPILED,
                     .frame = stack->frame,
                     .line = line_of(builder, stack->frame),
                     .function = symbols_frame(builder->symbols, stack->frame)->function,
                     .is_library = symbols_leaf_kind(builder->symbols, id) == FRAME_LIBRARY,
                     .call = NO_INDEX};
        if (step.above && step.line != NO_INDEX)
            step.call = call_of(builder, &steps[step.above], &step);
        steps[id] = step;
    }
    return steps;
}

static void amount_add(Amount *amount, const StackTotal *entry)
{
    amount->count += entry->count;
    amount->weight_ns += entry->weight_ns;
}

static void count_once(Heat *heat, const StackTotal *entry, size_t number, bool is_leaf)
{
    if (heat->last_entry == number)
        return;
    heat->last_entry = number;
    if (entry->waiting) {
        heat->waiting_ns += entry->weight_ns;
        return;
    }
    amount_add(&heat->total[entry->sample_class], entry);
    if (is_leaf)
        amount_add(&heat->self[entry->sample_class], entry);
}

static void add_entry(LineTotals *tables, const Step *steps, const StackTotal *entry, size_t number)
{
    count_once(&tables->all, entry, number, true);
    const Step *leaf = &steps[entry->stack];
    bool is_callers_time = leaf->is_library || leaf->is_compiled;
    if (is_callers_time && leaf->call != NO_INDEX)
        count_once(&tables->calls.items[leaf->call].heat, entry, number, false);
    if (leaf->line == NO_INDEX || (is_callers_time && leaf->above))
        leaf = &steps[leaf->above];
    for (const Step *step = leaf; step != steps; step = &steps[step->above]) {
        LineTotal *line = &tables->lines.items[step->line];
        if (step == leaf && entry->weight_ns > line->heaviest_ns) {
            line->heaviest_ns = entry->weight_ns;
            line->function = step->function;
        }
        count_once(&line->heat, entry, number, step == leaf);
        count_once(&tables->frames.items[step->frame], entry, number, step == leaf);
        if (line->file != NO_INDEX)
            count_once(&tables->files.items[line->file], entry, number, step == leaf);
        if (step->call != NO_INDEX)
            count_once(&tables->calls.items[step->call].heat, entry, number, false);
    }
}

LineTotals line_totals_of(const StackTotals *totals, const PageFiles *files)
{
    LineTotals tables = {0};
    vec_extend(&tables.files, files->list.count);
    vec_extend(&tables.frames, symbols_frame_count(totals->symbols));
    Builder builder = {.tables = &tables, .symbols = totals->symbols, .files = files};
    Step *steps = make_steps(&builder);
    for (size_t at = 0; at < totals->entries.count; at++)
        add_entry(&tables, steps, &totals->entries.items[at], at + 1);
    free(steps);
    map_done(&builder.line_numbers);
    map_done(&builder.call_numbers);
    return tables;
}

void line_totals_done(LineTotals *tables)
{
    vec_done(&tables->files);
    vec_done(&tables->frames);
    vec_done(&tables->lines);
    vec_done(&tables->calls);
}
