#include "export/rare_stacks.h"

/* As the new table fills, a stack keeps less. */
enum {
    WHOLE_BYTES = SUMMED_SYMBOL_BYTES / 8 * 3,
    WITH_LEAF_BYTES = SUMMED_SYMBOL_BYTES / 8 * 4,
    WITH_CALLERS_BYTES = SUMMED_SYMBOL_BYTES / 8 * 5,
};

typedef struct {
    int64_t weight_ns;
    StackId stack;
} Ranked;

StackMove *rare_stacks_begin(const Lens *lens)
{
    const Symbols *symbols = lens_symbols(lens);
    return symbols_size_bytes(symbols) < SUMMED_SYMBOL_BYTES
               ? NULL
               : alloc_zeroed(symbols_stack_count(symbols), sizeof(StackMove));
}

static int compare_heaviest(const void *left, const void *right)
{
    const Ranked *first = left;
    const Ranked *second = right;
    int order = COMPARE(second->weight_ns, first->weight_ns);
    return order ? order : COMPARE(first->stack, second->stack);
}

/* The copy of the longest start of a stack that a heavier one has brought along. */
static StackId known_callers(const Projection *projection, StackId *stack)
{
    while (*stack && (*stack >= projection->stacks.count || !projection->stacks.items[*stack]))
        *stack = symbols_stack(projection->from, *stack)->parent;
    return *stack ? projection->stacks.items[*stack] : 0;
}

static StackId move_stack(Projection *projection, StackId stack, FrameId marker)
{
    Symbols *to = projection->to;
    size_t size_bytes = symbols_size_bytes(to);
    const Stack *leaf = symbols_stack(projection->from, stack);
    StackId known = stack;
    StackId copy = known_callers(projection, &known);
    if (size_bytes < WHOLE_BYTES || known == stack ||
        (known == leaf->parent && size_bytes < WITH_LEAF_BYTES))
        return projection_stack(projection, stack);
    if (size_bytes >= WITH_CALLERS_BYTES)
        copy = 0;
    if (symbols_stack(to, copy)->frame != marker)
        copy = symbols_intern_stack(to, copy, marker);
    FrameId frame =
        size_bytes < WITH_LEAF_BYTES ? projection_frame(projection, leaf->frame) : marker;
    return frame == marker ? copy : symbols_intern_stack(to, copy, frame);
}

void rare_stacks_cut(Lens *lens, StackMove *moves)
{
    Projection projection = lens_renew_symbols(lens);
    VEC(Ranked) ranked = {0};
    for (StackId id = 1; id < symbols_stack_count(projection.from); id++)
        if (moves[id].is_used)
            vec_push(&ranked, (Ranked){moves[id].weight_ns, id});
    vec_sort(&ranked, compare_heaviest);
    FrameId marker = symbols_intern_marker(projection.to, FRAME_OMITTED, "<rare frames>");
    for (size_t at = 0; at < ranked.count; at++)
        moves[ranked.items[at].stack].to = move_stack(&projection, ranked.items[at].stack, marker);
    vec_done(&ranked);
    projection_done(&projection);
}
