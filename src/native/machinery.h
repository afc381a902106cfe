/* Which native functions only pass a call on. They are hidden, and the work that they lead to is
 * kept. */
#pragma once

#include <stdbool.h>

typedef enum {
    ROLE_WORK,
    ROLE_MACHINERY,
    ROLE_LOOKUP,    /* machinery where it leads on to other code, such as a property */
    ROLE_OPERATOR,  /* machinery, unless it is what runs and an extension called it */
    ROLE_START_UP,  /* libc's, beneath main() or a thread's function */
    ROLE_COLLECTOR, /* work, even where it is inlined in machinery */
} NativeRole;

NativeRole native_role(const char *name, bool in_interpreter, bool is_inlined);

/* Whether nothing that this function of the interpreter has inlined can be shown. */
bool native_hides_inlined(const char *symbol);
