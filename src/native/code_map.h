/* Where one process has code, and how to unwind from each address that has been met. It follows
 * dlopen() and dlclose(). One map serves one thread. */
#pragma once

#include "native/binaries.h"

/* One address of code. */
typedef struct Site {
    Address address;
    struct Site *caller; /* private: the last that was found for it */
    Binary *binary;      /* NULL in generated code, and in an image that cannot be read */
    uint32_t offset;     /* the address in the binary's file */
    Address function;    /* its start, or 0 when no unwind table or symbol covers it */
    bool is_eval;        /* in the interpreter's eval loop */
    bool calls_handlers; /* and that leaves each instruction to a function: a tail-call build */
    uint32_t region;     /* private */
    Rule rule;           /* last, and only rule_size_bytes() of it: never copy it by assignment */
} Site;

typedef struct CodeMap CodeMap;

/* Borrows its arguments. `interpreter` is any address in the interpreter's image. */
CodeMap *code_map_new(Binaries *binaries, const Process *process, Memory *memory,
                      Address interpreter);
void code_map_free(CodeMap *map);

/* NULL when there is no code at the address. A Site holds until the next code_map_begin() or
 * code_map_reload(). */
const Site *code_map_find(CodeMap *map, Address address);

/* The same, and quicker when the address called `callee` last time too. */
const Site *code_map_find_caller(CodeMap *map, Address address, const Site *callee);

/* The rule that the function's own first instructions imply, for code whose table is wrong or
 * needs a register that is not known. */
const Rule *code_map_prologue_rule(CodeMap *map, Address address, const Site *site);

/* As machine_code_callee(). */
Address code_map_callee(CodeMap *map, Address return_address);

/* Begins one unwind. */
void code_map_begin(CodeMap *map);

/* Whether the images of all the sites found since then are the ones that `memory` has loaded. */
bool code_map_confirm(CodeMap *map, Memory *memory);

/* Whether that has ever been false. */
bool code_map_has_seen_unloading(const CodeMap *map);

/* How many mappings have been looked into so far. */
uint64_t code_map_openings(const CodeMap *map);

/* Reads the process's mappings again, unless that has taken too much time of late. Returns whether
 * its code has changed. */
bool code_map_reload(CodeMap *map);
