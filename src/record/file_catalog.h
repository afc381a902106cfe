/* The fingerprints of the source files that were sampled and, where asked for, their text. A file
 * that was edited during the run has several versions. It only grows, up to its limits, and any
 * thread may use it. */
#pragma once

#include <stddef.h>

#include "model/sample.h"

enum { FILE_CATALOG_VERSIONS = 20000, FILE_CATALOG_TEXT_BYTES = 64 << 20 };

/* Those from a catalog hold, with their strings, as long as it does. */
typedef struct {
    const char *path; /* absolute, in its process's root */
    int32_t only_pid; /* for a process whose root is not that of the first; otherwise 0 */
    int64_t modified_wall_ns;
    int64_t since_wall_ns; /* processes that began from then on ran it */
    uint32_t size_bytes, crc32;
    const char *text; /* `size_bytes` of the file as it was, or NULL */
} FileVersion;

FileCatalog *file_catalog_new(void);
void file_catalog_free(FileCatalog *catalog);

/* Copies it, unless it is known. Past the limit on text, just the fingerprint is kept. */
void file_catalog_add(FileCatalog *catalog, const FileVersion *version);

/* In the order of adding; NULL past the last. */
const FileVersion *file_catalog_get(FileCatalog *catalog, size_t index);

/* The version that the process ran, as far as is known; false for none. It has its text if any
 * version with its fingerprint does. */
bool file_catalog_find(FileCatalog *catalog, const ProcessInfo *process, const char *path,
                       FileVersion *found);

static inline bool file_version_is_like(const FileVersion *left, const FileVersion *right)
{
    return left->size_bytes == right->size_bytes && left->crc32 == right->crc32;
}
