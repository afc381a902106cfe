/* One function of a profile: its lines, instructions, callers and callees. In each row recursion
 * counts once. A zeroed Detail is empty. */
#pragma once

#include "analysis/profile.h"

typedef struct {
    FunctionId function; /* the caller or callee; otherwise the function itself */
    int32_t line;        /* the line; or that of the heaviest call, in the caller's file */
    FrameId frame;       /* for an instruction: its opcode and columns, or its callee */
    TimeSum self, total; /* `self`: while the function itself was the leaf */
} DetailRow;

typedef VEC(DetailRow) DetailRows;

typedef struct {
    TimeSum self, total;
    int32_t hottest_line; /* by total; NO_LINE when it has no samples with a line */
    DetailRows lines;     /* in order of line */
    DetailRows opcodes;   /* by line, then heaviest first: calls of C, or with --opcodes all */
    DetailRows callers, callees; /* heaviest first */
} Detail;

void detail_update(Detail *detail, const Profile *profile, FunctionId function);
void detail_done(Detail *detail);
