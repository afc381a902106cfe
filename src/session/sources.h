/* Source files, read through the root of the process that runs them, even after it has exited. Any
 * thread may call these. */
#pragma once

#include "base/buffer.h"
#include "record/file_catalog.h"
#include "target/process.h"

enum {
    SOURCE_LIMIT_BYTES = 16 << 20,
    ROOT_LIMIT = 64, /* distinct root folders, each of which is kept open */
};

typedef struct Sources Sources;

Sources *sources_new(void);
void sources_free(Sources *sources);

/* Keeps the process's root. Until the first call, as in a replay, ours is used. */
void sources_note_process(Sources *sources, const Process *process);

FileCatalog *sources_catalog(Sources *sources); /* what sources_read() checks files against */

/* Adds the file, as it is now, to the catalog. */
void sources_fingerprint(Sources *sources, const ProcessInfo *process, const char *file,
                         bool keep_text);

/* As session_read_source(), and as an export's SourceReader. */
bool sources_read(void *sources, const ProcessInfo *process, const char *file, Buffer *text,
                  bool *may_differ, Error *why_not);
