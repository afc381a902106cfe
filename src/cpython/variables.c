#include "cpython/variables.h"

#include "cpython/strings.h"

enum {
    CODE_HAS_VARARGS = 0x4, /* co_flags */
    CODE_HAS_VARKEYWORDS = 0x8,
    LOCAL_IS_CELL = 0x40 | 0x80, /* co_localspluskinds: a cell, or a free variable */
};

static uint32_t code_int(Objects *objects, Address code, Offset offset)
{
    return (uint32_t)object_word(objects, code, offset);
}

static size_t count_arguments(Objects *objects, Address code)
{
    const Layout *layout = objects->layout;
    uint32_t flags = code_int(objects, code, layout->code.flags);
    return (size_t)code_int(objects, code, layout->code.argument_count) +
           code_int(objects, code, layout->code.keyword_count) + !!(flags & CODE_HAS_VARARGS) +
           !!(flags & CODE_HAS_VARKEYWORDS);
}

/* Appends a variable for each name in the code's tuple. Their slots begin at `slots`. Returns the
 * place after their last. */
static Address add_named(Objects *objects, Address code, Offset member, Address slots,
                         Variables *variables)
{
    size_t total;
    Address first = sequence_items(objects, object_word(objects, code, member), SIZE_MAX, &total);
    size_t count = MIN(total, VARIABLE_LIMIT - variables->count);
    Address names[VARIABLE_LIMIT];
    Address values[VARIABLE_LIMIT];
    if (count && object_copy(objects, first, names, count * sizeof *names) &&
        object_copy(objects, slots, values, count * sizeof *values))
        for (size_t at = 0; at < count; at++)
            vec_push(variables, (Variable){.name = names[at],
                                           .value = untagged(values[at]),
                                           .slot = slots + at * sizeof(Address)});
    return slots + total * sizeof(Address);
}

/* The slot holds the value itself until the frame has made its cells. */
static void follow_cell(Objects *objects, Variable *variable)
{
    if (object_kind(objects, variable->value) != KIND_CELL)
        return;
    variable->slot = variable->value + (Address)objects->layout->object.body;
    variable->value = object_word(objects, variable->slot, 0);
}

static void follow_marked_cells(Objects *objects, Address code, Variables *variables)
{
    const Layout *layout = objects->layout;
    uint8_t kinds[VARIABLE_LIMIT];
    Address bytes = object_word(objects, code, layout->code.local_kinds);
    if (variables->count)
        object_copy(objects, bytes + (Address)layout->sequence.bytes, kinds, variables->count);
    for (size_t at = 0; at < variables->count; at++)
        if (kinds[at] & LOCAL_IS_CELL)
            follow_cell(objects, &variables->items[at]);
}

/* Through 3.10 cells follow the plain variables, and an argument that is a cell is among both. */
static void add_separate_cells(Objects *objects, Address code, Address slots, Variables *variables)
{
    const Layout *layout = objects->layout;
    size_t plain_count = variables->count;
    slots = add_named(objects, code, layout->code.cell_names, slots, variables);
    add_named(objects, code, layout->code.free_names, slots, variables);
    size_t kept = plain_count;
    for (size_t at = plain_count; at < variables->count; at++) {
        Variable cell = variables->items[at];
        follow_cell(objects, &cell);
        size_t plain = 0;
        while (plain < plain_count && variables->items[plain].name != cell.name)
            plain++;
        variables->items[plain < plain_count ? plain : kept++] = cell;
    }
    variables->count = kept;
}

Address frame_code(Objects *objects, Address frame)
{
    return untagged(object_word(objects, frame, objects->layout->frame.code));
}

Address frame_globals(Objects *objects, Address frame)
{
    return object_word(objects, frame, objects->layout->frame.globals);
}

Address frame_value_stack(Objects *objects, Address frame)
{
    const Layout *layout = objects->layout;
    if (layout->frame.value_stack != ABSENT)
        return object_word(objects, frame, layout->frame.value_stack);
    uint32_t count = code_int(objects, frame_code(objects, frame), layout->code.local_count);
    return frame + (Address)layout->frame.locals + count * sizeof(Address);
}

void frame_read_variables(Objects *objects, Address frame, Variables *variables)
{
    const Layout *layout = objects->layout;
    Address code = frame_code(objects, frame);
    variables->count = 0;
    Address end = add_named(objects, code, layout->code.local_names,
                            frame + (Address)layout->frame.locals, variables);
    if (layout->code.local_kinds == ABSENT)
        add_separate_cells(objects, code, end, variables);
    else
        follow_marked_cells(objects, code, variables);
    size_t argument_count = count_arguments(objects, code);
    for (size_t at = 0; at < MIN(argument_count, variables->count); at++)
        variables->items[at].is_argument = true;
}

Address frame_variable(Objects *objects, Address frame, const char *name)
{
    Variables variables = {0};
    frame_read_variables(objects, frame, &variables);
    Address value = 0;
    for (size_t at = 0; at < variables.count && !value; at++)
        if (string_equals(objects->layout, &objects->memory, variables.items[at].name, name))
            value = variables.items[at].value;
    vec_done(&variables);
    return value;
}

void code_read_names(Objects *objects, Address code, size_t limit, Addresses *names)
{
    Address tuple = object_word(objects, code, objects->layout->code.names);
    Address items = sequence_items(objects, tuple, limit, &names->count);
    vec_reserve(names, names->count);
    if (names->count)
        object_copy(objects, items, names->items, names->count * sizeof(Address));
}
