/* One .eh_frame or .debug_frame section, run by libdw. */
#pragma once

#include "native/frame_index.h"
#include "native/rule.h"

typedef struct UnwindTable UnwindTable;

/* NULL when the file has no such table, or a damaged one. */
UnwindTable *unwind_table_open(int fd, bool is_eh_frame);
void unwind_table_free(UnwindTable *table); /* accepts NULL, as the next does */

/* Addresses are the file's. */
const FunctionExtent *unwind_table_function(const UnwindTable *table, uint64_t address);

/* RULE_NONE where the table has none, or one that a Rule cannot express. Not for two threads. */
Rule unwind_table_rule(UnwindTable *table, uint64_t address);
