/* From a line of the C that Cython wrote to the line of the .pyx file that it stands for.
 *
 * DWARF knows only the C. The comments in that file tell the rest, so it must still be there: where
 * it was compiled, or beside the binary. */
#pragma once

#include "native/debug_file.h"
#include "native/debug_info.h"

typedef struct CythonLines CythonLines;

CythonLines *cython_lines_new(const BinaryFile *binary); /* borrows it */
void cython_lines_free(CythonLines *lines);

/* For a function of a .pyx file, with a `file`. If that is generated C, it gets its place in the
 * .pyx file, or none. A generator's body, whose symbol is only a number, gets the symbol of its
 * `def`. The strings hold until cython_lines_free(). */
void cython_lines_translate(CythonLines *lines, SourceCall *call);
