/* The functions among an ELF file's symbols. */
#pragma once

#include <libelf.h>

#include "base/vec.h"

typedef struct {
    uint64_t start, size_bytes;
    const char *name; /* points into the Elf */
    int rank;         /* of aliases, the lowest is the name that people know */
} FunctionSymbol;

typedef VEC(FunctionSymbol) SymbolTable;

typedef struct {
    uint64_t start, end;
} AddressSpan;

void symbol_table_add(SymbolTable *table, Elf *elf); /* accepts NULL */

/* The name of the function that holds the address, or NULL: never merely the nearest. `function` is
 * where the unwind tables say that it starts, which serves for a symbol that has no size. `same`
 * is set to addresses of that function that have the same answer. */
const char *symbol_table_find(const SymbolTable *table, uint64_t address, uint64_t function,
                              AddressSpan *same);
