#include "analysis/task_groups.h"

#include <string.h>

enum { MOST_REMEMBERED = 1 << 16 };

static TaskCode read_code(OwnCodeReader *reader, const Symbols *symbols, StackId stack,
                          uint32_t depth)
{
    TaskCode code = {.blamed = origin_blame_above(symbols, stack, depth)};
    const Stack *node = symbols_stack(symbols, stack);
    while (node->depth > depth + 1)
        node = symbols_stack(symbols, node->parent);
    if (node->depth > depth)
        code.coroutine = symbols_frame(symbols, node->frame)->function;
    if (origin_of(symbols, code.coroutine) != ORIGIN_USER)
        code.handler = own_code_of(reader, symbols, stack, depth).entry;
    return code;
}

TaskCode task_groups_code(TaskGroups *groups, const Symbols *symbols, StackId stack, uint32_t depth)
{
    if (groups->code_of_stack.count >= MOST_REMEMBERED)
        map_clear(&groups->code_of_stack);
    const TaskCode *known = map_find(&groups->code_of_stack, pair_key(stack, depth));
    if (known)
        return *known;
    TaskCode code = read_code(&groups->own_code, symbols, stack, depth);
    *map_slot(&groups->code_of_stack, pair_key(stack, depth)) = code;
    return code;
}

uint32_t task_groups_number(TaskGroups *groups, ProcessKey process, ThreadId tid, TaskCode code,
                            const char *name)
{
    uint32_t folded = map_number(&groups->names, name_without_numbers(name, &groups->scratch));
    return map_number(&groups->groups,
                      (TaskGroup){process, tid, code.coroutine, code.handler, folded});
}

const char *task_groups_name(const TaskGroups *groups, uint32_t number)
{
    return groups->names.items[groups->groups.items[number].key.name].key;
}

uint64_t task_groups_row_key(const TaskGroups *groups, uint32_t number)
{
    TaskGroup group = groups->groups.items[number].key;
    const char *name = task_groups_name(groups, number);
    group.name = 0;
    return hash_bytes(hash_bytes(0, &group, sizeof group), name, strlen(name));
}

void task_groups_done(TaskGroups *groups)
{
    map_done(&groups->groups);
    map_done(&groups->names);
    map_done(&groups->code_of_stack);
    own_code_done(&groups->own_code);
    vec_done(&groups->scratch);
}
