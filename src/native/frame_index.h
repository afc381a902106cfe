/* The functions that an .eh_frame or .debug_frame section describes.
 *
 * libdw allocates as much as a table's instructions ask for, so they are all checked here first. */
#pragma once

#include "native/elf_sections.h"

typedef struct {
    uint32_t start, size_bytes; /* addresses in the file */
    uint32_t entry_offset;      /* in the section */
} FunctionExtent;

typedef VEC(FunctionExtent) FrameIndex; /* in order of address */

/* False, with the index empty, for a table that is damaged or would be costly to run. */
bool frame_index_build(FrameIndex *index, const Section *section, bool is_eh_frame);

/* Lists the functions of a table of symbols instead. They have no entries. */
void frame_index_build_from_symbols(FrameIndex *index, const Section *symbols);

const FunctionExtent *frame_index_find(const FrameIndex *index, uint64_t address); /* or NULL */
