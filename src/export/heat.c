#include "export/heat.h"

#include "base/alloc.h"
#include "base/map.h"

/* What one stack adds to its parent. Markers for tasks and native code are passed over: their
 * `line` is NO_INDEX, and their time is that of the line above. */
typedef struct {
    StackId above; /* the nearest ancestor that has a line, or 0 */
    FrameId frame;
    uint32_t line, call;
} Step;

typedef struct {
    HeatTables *tables;
    const Symbols *symbols;
    const PageFiles *files;
    Map line_numbers, call_numbers;
} Builder;

static uint32_t line_of(Builder *builder, FrameId id)
{
    const Frame *frame = symbols_frame(builder->symbols, id);
    FrameKind kind = symbols_function(builder->symbols, frame->function)->kind;
    if (kind == FRAME_TASK || kind == FRAME_NATIVE)
        return NO_INDEX;
    uint32_t file = builder->files->index_of_function[frame->function];
    uint64_t *number =
        map_slot(&builder->line_numbers,
                 pair_key(file, file == NO_INDEX ? frame->function : (uint32_t)frame->line));
    if (!*number) {
        vec_push(&builder->tables->lines,
                 (HeatLine){.file = file, .line = frame->line, .function = frame->function});
        *number = builder->tables->lines.count;
    }
    return (uint32_t)(*number - 1);
}

static uint32_t call_of(Builder *builder, uint32_t caller, uint32_t callee)
{
    uint64_t *number = map_slot(&builder->call_numbers, pair_key(caller, callee));
    if (!*number) {
        vec_push(&builder->tables->calls, (HeatCall){.caller = caller, .callee = callee});
        *number = builder->tables->calls.count;
    }
    return (uint32_t)(*number - 1);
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
        Step step = {.above = parent->line == NO_INDEX ? parent->above : stack->parent,
                     .frame = stack->frame,
                     .line = line_of(builder, stack->frame),
                     .call = NO_INDEX};
        if (step.above && step.line != NO_INDEX)
            step.call = call_of(builder, steps[step.above].line, step.line);
        steps[id] = step;
    }
    return steps;
}

static void amount_add(Amount *amount, const TallyEntry *entry)
{
    amount->count += entry->count;
    amount->weight_ns += entry->weight_ns;
}

static void warm(Heat *heat, const TallyEntry *entry, size_t number, bool is_leaf)
{
    if (heat->last_entry == number)
        return;
    heat->last_entry = number;
    if (entry->waiting) {
        heat->waiting_ns += entry->weight_ns;
        return;
    }
    amount_add(&heat->total, entry);
    if (is_leaf)
        amount_add(&heat->self, entry);
}

static void add_entry(HeatTables *tables, const Step *steps, const TallyEntry *entry, size_t number)
{
    warm(&tables->all, entry, number, true);
    const Step *leaf = &steps[entry->stack];
    if (leaf->line == NO_INDEX)
        leaf = &steps[leaf->above];
    for (const Step *step = leaf; step != steps; step = &steps[step->above]) {
        HeatLine *line = &tables->lines.items[step->line];
        warm(&line->heat, entry, number, step == leaf);
        warm(&tables->frames.items[step->frame], entry, number, step == leaf);
        if (line->file != NO_INDEX)
            warm(&tables->files.items[line->file], entry, number, step == leaf);
        if (step->call != NO_INDEX)
            warm(&tables->calls.items[step->call].heat, entry, number, false);
    }
}

HeatTables heat_sum(const Tally *tally, const PageFiles *files)
{
    HeatTables tables = {0};
    vec_extend(&tables.files, files->list.count);
    vec_extend(&tables.frames, symbols_frame_count(tally->symbols));
    Builder builder = {.tables = &tables, .symbols = tally->symbols, .files = files};
    Step *steps = make_steps(&builder);
    for (size_t at = 0; at < tally->entries.count; at++)
        add_entry(&tables, steps, &tally->entries.items[at], at + 1);
    free(steps);
    map_done(&builder.line_numbers);
    map_done(&builder.call_numbers);
    return tables;
}

void heat_done(HeatTables *tables)
{
    vec_done(&tables->files);
    vec_done(&tables->frames);
    vec_done(&tables->lines);
    vec_done(&tables->calls);
}
