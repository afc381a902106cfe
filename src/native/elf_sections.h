/* Sections taken out of an untrusted ELF file, and small ELF files made of such sections. libdw
 * reads all of any file that it is given, so it is given only what has been checked. */
#pragma once

#include <elf.h>

#include "target/memory.h"

enum { SECTION_LIMIT_BYTES = 64 << 20, BUILD_ID_LIMIT_BYTES = 32 };

typedef struct {
    const char *name;
    uint32_t type; /* a SHT_DYNSYM must be followed by its strings */
    uint64_t address;
    Buffer bytes; /* release it with vec_done() */
} Section;

/* Fills in the section that has `section->name`, uncompressed. False when it is absent, damaged or
 * over the limit. */
bool section_read(int fd, Section *section);

/* Whether the file's section headers can be read and list a table of symbols. */
bool sections_are_listed(int fd);

/* Replaces the buffer's contents with a file for this CPU. */
void sections_to_file(const Section *sections, size_t count, Buffer *file);

typedef struct {
    char hex[2 * BUILD_ID_LIMIT_BYTES + 1]; /* "" when there is none */
} BuildId;

/* Looks among ELF notes. Returns the id's offset in them, or 0. */
size_t build_id_from_notes(const void *notes, size_t size_bytes, BuildId *id);
BuildId build_id_of_file(int fd);
