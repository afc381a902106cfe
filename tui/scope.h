/* What the user has chosen to look at. It applies to every view alike. */
#pragma once

#include "model/lens.h"
#include "model/source.h"
#include "tui/prompt.h"

typedef struct {
    LensOptions lens;              /* but for its window */
    int64_t length_ns;             /* of the window; 0 for the whole run */
    int64_t end_ns;                /* 0 follows the present */
    int64_t reset_ns;              /* nothing earlier counts, unless the window is moved there */
    int64_t length_before_jump_ns; /* negative while the length is the user's own */
    int64_t marked_from_ns, marked_to_ns; /* one end of a range being chosen; `to` is 0 for none */
    bool by_line;
    bool idle_chosen;    /* by the user */
    bool seeks_own_code; /* `own_code` follows whether there is any, until that is settled */
    char thread_name[64];
    char filter[PROMPT_BYTES];
} Scope;

void scope_init(Scope *scope, const LensOptions *lens, bool whole_run);

/* With the window filled in. */
LensOptions scope_lens(const Scope *scope, const Snapshot *snapshot);

void scope_resize(Scope *scope, bool longer); /* steps through the lengths, and wraps */
void scope_move(Scope *scope, const Snapshot *snapshot, bool later); /* by half its length */
void scope_centre(Scope *scope, const Snapshot *snapshot, int64_t time_ns);
void scope_jump(Scope *scope, int64_t from_ns, int64_t to_ns);
void scope_go_live(Scope *scope);

/* Whether the filter is found, in any case, in the text; in a function's name or file; in any
 * frame of a stack. No filter matches everything. */
bool scope_matches(const Scope *scope, const char *text);
bool scope_matches_function(const Scope *scope, const Symbols *symbols, FunctionId function);
bool scope_matches_stack(const Scope *scope, const Symbols *symbols, StackId stack);
