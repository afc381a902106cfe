/* The programs and libraries that native frames have been seen in. All the processes of a run share
 * them, so the workers of a server load each table once. Any thread may call these. */
#pragma once

#include "native/debug_file.h"
#include "native/loaded_headers.h"
#include "native/unwind_table.h"
#include "target/images.h"

enum { BINARY_LIMIT = 4096 };

/* It never changes, and lasts until binaries_free(). */
typedef struct {
    uint32_t number; /* dense, from 0 */
    BinaryFile file; /* `fd` is -1 when nothing of it could be read */
    uint64_t size_bytes;
    bool is_interpreter;
} Binary;

typedef struct Binaries Binaries;

Binaries *binaries_new(void);
void binaries_free(Binaries *binaries); /* accepts NULL */

/* The binary of a loaded image, which is opened at first sight. NULL past the limit. */
Binary *binaries_add(Binaries *binaries, const Process *process, Memory *memory, const Image *image,
                     const LoadedHeaders *headers, bool is_interpreter);
Binary *binaries_get(Binaries *binaries, uint32_t number);

/* Addresses are the file's. The first call of either reads the unwind tables. */
FunctionExtent binary_function(Binary *binary, uint64_t address); /* zeroed when unknown */
Rule binary_rule(Binary *binary, uint64_t address);
