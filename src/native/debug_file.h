/* Finding the separate debug file of a stripped binary. Only local files are looked at. */
#pragma once

#include "native/elf_sections.h"

/* A binary, and where it came from. */
typedef struct {
    int fd;
    int root_fd;      /* of its process, or -1 where that is our own root */
    const char *path; /* under that root */
    BuildId build_id;
} BinaryFile;

/* A descriptor for a regular file under the binary's root, or -1. */
int binary_file_open_other(const BinaryFile *binary, const char *path);

/* Looks by build id, under the process's root, under ours and in debuginfod's cache, and then by
 * .gnu_debuglink. A file of another build is passed over. Returns a descriptor, or -1. */
int debug_file_open(const BinaryFile *binary);
