/* An ELF image as it lies in a process's memory. This needs no file, so it works alike when the
 * file is deleted, replaced, damaged or out of reach. */
#pragma once

#include "target/memory.h"

typedef struct {
    Address bias;                 /* added to the file's addresses */
    Address data_start, data_end; /* its writable segments, .bss included */
    bool is_32_bit;               /* and nothing else is set */
    bool is_dynamic;
    Address symbols, strings, gnu_hash, sysv_hash; /* 0 when absent */
} LoadedElf;

/* `base` is where the start of the file is mapped. False for all but a sound 64-bit image. */
bool loaded_elf_read(LoadedElf *elf, Memory *memory, Address base);

/* The address of a symbol that it defines and exports, or 0. */
Address loaded_elf_symbol(const LoadedElf *elf, Memory *memory, const char *name);
