/* Source lines and inlined calls, from DWARF. A unit is indexed when an address first needs it. */
#pragma once

#include <libelf.h>
#include <stdbool.h>

#include "base/vec.h"

/* One function at an address. The strings belong to the DebugInfo, and any may be NULL. */
typedef struct {
    const char *name;             /* mangled, where the language does that */
    const char *directory, *file; /* in which the function is defined */
    int first_line;
    int line; /* 0 when unknown, or in another file */
} SourceCall;

typedef VEC(SourceCall) SourceCalls;

typedef struct DebugInfo DebugInfo;

DebugInfo *debug_info_open(Elf *elf);  /* NULL when it has none. Borrows `elf`, which may be NULL */
void debug_info_free(DebugInfo *info); /* accepts NULL, as the next does */

/* Replaces the list with the function at the address, and then those inlined in it. Files and
 * lines cost the whole line table of the address's unit, in time and memory. */
void debug_info_find(DebugInfo *info, uint64_t address, bool with_lines, SourceCalls *calls);
