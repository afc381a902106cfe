#include "target/elf_file.h"

#include <gelf.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>

/* Read, not mapped: a file that shrinks under a mapping would kill us. */
static Elf *begin(int fd)
{
    elf_version(EV_CURRENT);
    return elf_begin(fd, ELF_C_READ, NULL);
}

static bool is_named(Elf *elf, size_t strings, size_t offset, const char *name)
{
    const char *found = elf_strptr(elf, strings, offset);
    return found && strcmp(found, name) == 0;
}

uint64_t elf_file_section(int fd, const char *name)
{
    Elf *elf = begin(fd);
    uint64_t address = 0;
    size_t names;
    if (elf && elf_getshdrstrndx(elf, &names) == 0) {
        GElf_Shdr header;
        for (Elf_Scn *section = NULL; !address && (section = elf_nextscn(elf, section));)
            if (gelf_getshdr(section, &header) && is_named(elf, names, header.sh_name, name))
                address = header.sh_addr;
    }
    elf_end(elf);
    return address;
}

static uint64_t search_table(Elf *elf, Elf_Scn *table, size_t strings, const char *name)
{
    Elf_Data *data = elf_getdata(table, NULL);
    GElf_Sym symbol;
    for (int at = 0; data && at < INT_MAX && gelf_getsym(data, at, &symbol); at++)
        if (symbol.st_shndx != SHN_UNDEF && is_named(elf, strings, symbol.st_name, name))
            return symbol.st_value;
    return 0;
}

uint64_t elf_file_symbol(int fd, const char *name)
{
    Elf *elf = begin(fd);
    uint64_t address = 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf && !address && (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB)
            address = search_table(elf, section, header.sh_link, name);
    elf_end(elf);
    return address;
}
