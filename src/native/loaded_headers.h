/* What native frames need from an ELF image in a process's memory. */
#pragma once

#include "native/elf_sections.h"

enum { SIGNATURE_LIMIT_BYTES = 1024 };

typedef struct {
    Address base, bias;
    uint64_t size_bytes; /* the end of its last segment, as an address in the file */
    BuildId build_id;
    /* Bytes that tell it from another image loaded at the same place: its build id, or with none
     * its first bytes. */
    Address signature_address;
    size_t signature_bytes;
    char signature[SIGNATURE_LIMIT_BYTES];
} LoadedHeaders;

/* `base` is where the start of the file is mapped. */
bool loaded_headers_read(LoadedHeaders *headers, Memory *memory, Address base);

/* For an image whose file is deleted, out of reach or never existed, as the vDSO's: an anonymous
 * ELF file with its unwind tables and exported symbols. -1 on failure. */
int loaded_headers_make_file(const LoadedHeaders *headers, Memory *memory);
