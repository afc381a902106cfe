#include "native/symbol_table.h"

#include <gelf.h>
#include <limits.h>
#include <string.h>

enum { NESTED_LIMIT = 8 }; /* symbols within another's extent */

static int compare_symbols(const void *left, const void *right)
{
    const FunctionSymbol *a = left;
    const FunctionSymbol *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->rank, a->rank);
}

static int rank_of(const GElf_Sym *symbol, const char *name)
{
    int underscores = 0;
    while (underscores < 3 && name[underscores] == '_')
        underscores++;
    return underscores << 10 | (GELF_ST_BIND(symbol->st_info) == STB_LOCAL) << 9 |
           (int)strnlen(name, 511);
}

void symbol_table_add(SymbolTable *table, Elf *elf)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Sym symbol;
        for (int at = 0; data && at < INT_MAX && gelf_getsym(data, at, &symbol); at++) {
            if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF)
                continue;
            const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
            if (name && *name)
                vec_push(table, (FunctionSymbol){symbol.st_value, symbol.st_size, name,
                                                 rank_of(&symbol, name)});
        }
    }
    vec_sort(table, compare_symbols);
}

const char *symbol_table_find(const SymbolTable *table, uint64_t address, uint64_t function,
                              AddressSpan *same)
{
    size_t low = BISECT(at, table->count, table->items[at].start <= address);
    *same = (AddressSpan){low ? table->items[low - 1].start : 0,
                          low < table->count ? table->items[low].start : UINT64_MAX};
    for (size_t tried = 0; tried < MIN(low, NESTED_LIMIT); tried++) {
        const FunctionSymbol *symbol = &table->items[low - 1 - tried];
        uint64_t end = symbol->start + symbol->size_bytes;
        if (address < end)
            same->end = MIN(same->end, end);
        else
            same->start = MAX(same->start, end);
        if (address < end || (!symbol->size_bytes && symbol->start == function))
            return symbol->name;
    }
    return NULL;
}
