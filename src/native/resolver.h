/* From an address in a binary to names, files and lines.
 *
 * libelf and libdw set no bound on what a hostile file can cost, so the program
 * uses this only through resolver_process.h. */
#pragma once

#include "native/debug_file.h"
#include "native/symbol_table.h"

enum { RESOLVED_TEXT_BYTES = 1024, RESOLVED_LIMIT_BYTES = 48 << 10 };

typedef struct Resolver Resolver;

/* Borrows the descriptors. Without `with_debug_data` it reads the binary's own symbols alone. */
Resolver *resolver_open(const BinaryFile *file, bool is_interpreter, bool with_debug_data);
void resolver_free(Resolver *resolver);

/* Replaces the buffer's contents with the function at the address, and then those inlined in it.
 * Each is five terminated strings: name, file, first line, line and CythonPart. With no name it is
 * empty. Returns addresses of the same function for which that holds too. */
AddressSpan resolver_find(Resolver *resolver, uint64_t address, uint64_t function, Buffer *found);
