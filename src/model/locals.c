#include "model/locals.h"

void stack_locals_done(StackLocals *stack)
{
    vec_done(&stack->frames);
    vec_done(&stack->locals);
    vec_done(&stack->texts);
}

void locals_done(Locals *locals)
{
    for (size_t at = 0; at < locals->stacks.count; at++)
        stack_locals_done(&locals->stacks.items[at]);
    vec_done(&locals->stacks);
    symbols_free(locals->symbols);
    *locals = (Locals){0};
}
