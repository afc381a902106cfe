/* The tree of paths by which a census reaches objects. All the items of a container share one
 * path, so the tree grows with the program's structure and not with its data. */
#pragma once

#include "base/map.h"
#include "model/census.h"
#include "target/memory.h"

typedef uint32_t PathId; /* an index into `paths`; a parent's is lower than its children's */

typedef enum {
    STEP_ROOT,      /* `name` is an offset into `root_names` */
    STEP_FRAME,     /* the locals of the code object `name` */
    STEP_ATTRIBUTE, /* `name` is a str */
    STEP_MEMBER,    /* `name` is a C string */
    STEP_DEFAULTS,
    STEP_CLOSURE,
    STEP_ITEM,
    STEP_KEY,
    STEP_FIELD, /* one that has no name */
    STEP_REST,  /* all that lies beyond a path that is too deep, too wide or recursive */
} Step;

typedef struct MAP_KEY {
    PathId parent; /* NO_INDEX for a root */
    uint32_t step;
    Address name;
} PathKey;

typedef struct {
    Address slot, object;           /* where its first reference was read, and what that was */
    uint64_t subjects;              /* the objects that it leads to, without their parts */
    uint64_t entries, most_entries; /* of all its containers, and of the largest */
    uint32_t type;                  /* of its first subject, or NO_INDEX */
    uint32_t last_share;
    uint16_t child_count;
    uint8_t depth;
    bool is_in_items; /* it passes through the items of a container */
} Path;

typedef struct MAP_KEY {
    PathId path;
    uint32_t type;
} ShareKey;

typedef struct {
    uint64_t count, bytes;
} Share;

enum { PATH_HINTS = 4096 };

/* A zeroed one is ready. */
typedef struct {
    MAP(PathKey, Path) paths;
    MAP(ShareKey, Share) shares; /* the objects of one type at one path */
    Buffer root_names;
    PathId hints[PATH_HINTS];
} HeapPaths;

void heap_paths_done(HeapPaths *paths);
PathId heap_paths_add_root(HeapPaths *paths, const char *clean_name);
PathId heap_paths_step(HeapPaths *paths, PathId parent, Step step, Address name);
Share *heap_paths_share(HeapPaths *paths, PathId path, uint32_t type); /* valid until the next */

static inline Path *heap_path(const HeapPaths *paths, PathId id)
{
    return &paths->paths.items[id].value;
}
