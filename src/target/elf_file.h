/* What only an ELF file holds, and its loaded image does not: sections and unexported symbols.
 * Both give the file's own address, or 0 when it is absent or the file is damaged. */
#pragma once

#include <stdint.h>

uint64_t elf_file_section(int fd, const char *name);
uint64_t elf_file_symbol(int fd, const char *name);
