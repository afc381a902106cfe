/* --pstats is two things: a table on standard output, and a file for Python's pstats module. */
#pragma once

#include "export/format.h"
#include "export/stack_totals.h"

/* The values of --sort, the default first, ending in NULL. */
extern const char *const PSTATS_SORTS[];

void pstats_print_table(const Export *export, const StackTotals *totals, FILE *out);
