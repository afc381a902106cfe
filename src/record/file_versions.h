/* The column of a files chunk: fingerprints of source files, and perhaps their text. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "record/file_catalog.h"

/* Adds the catalog's versions from `*next` on, up to a megabyte or so, and moves `*next` past them.
 */
void file_versions_encode(FileCatalog *catalog, size_t *next, bool with_text, Buffer *column);

/* False when the column is not sound. What came before the flaw is kept. */
bool file_versions_decode(Cursor column, FileCatalog *catalog);
