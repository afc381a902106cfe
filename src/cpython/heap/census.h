/* A census of the heap, by reading only: objects by type, and the paths that hold them.
 *
 * It walks breadth first from the modules and then the frames, so that an object belongs to its
 * shortest path, and leaves large containers for last. It then sweeps the resident memory that no
 * object covers, for those that no path reached. The heap changes meanwhile: an object counts only
 * if it is alive and its type is sound, and a holder's path is read again before it is named. */
#pragma once

#include "cpython/runtime.h"
#include "model/inventory.h"
#include "target/pages.h"

/* Called every millisecond or so. It may sleep, and returns false to abandon the census. */
typedef struct HeapPacer HeapPacer;
struct HeapPacer {
    bool (*pause)(HeapPacer *pacer);
};

/* NULL when it was abandoned. The caller sets the times. */
Inventory *heap_take_census(const Runtime *runtime, PageSource *pages, HeapPacer *pacer);
