/* The state of a census of the heap, and what its parts call in one another:
 *
 *     census.c      the roots, and the order of the phases
 *     sweep.c       objects that no path reached, and the memory that objects explain
 *     report.c      the choice of holders, and their names
 *     visit.c       one object: its size and its references
 *     containers.c  lists, dicts and the like
 *     frames.c      frames, generators and closures
 *     walk.c        the queue of references
 *
 * Each calls only those below it. */
#pragma once

#include "cpython/heap/census.h"
#include "cpython/heap/paths.h"
#include "cpython/heap/types.h"
#include "cpython/objects.h"
#include "target/address_set.h"

enum {
    REFERENCE_UNSURE = 1 << 0,    /* the word may be no reference, so a miss is no loss */
    REFERENCE_NAMESPACE = 1 << 1, /* to the dict of its path's subject, whose keys are names */
};

typedef struct {
    Address object;
    PathId path;
    uint32_t flags;
} Reference;

/* An object that is being visited. */
typedef struct {
    Address address;
    PathId path;
    uint32_t type_index;
    HeapType type;
    uint64_t bytes; /* so far, with its buffers */
} Visit;

typedef struct {
    const Layout *layout;
    HeapPacer *pacer;
    bool is_abandoned;
    uint32_t work; /* since the last pause */

    PageCache cache;
    Objects objects; /* reads through `cache` */
    HeapTypes types;
    HeapPaths paths;
    AddressSet covered; /* each word of what was visited, and the first of what is queued */

    VEC(Reference) queue;
    size_t queue_start;
    VEC(Reference) postponed; /* large containers */
    bool is_expanding;        /* one of those is being read */
    /* Its items, if they are very many, to be visited in the order of their addresses; and which of
     * them are keys. */
    AddressSet items, keys;

    Buffer script; /* the name of the module __main__, if it has a file */
    uint64_t unread;
} HeapWalk;

static inline uint64_t walk_word(HeapWalk *walk, Address base, int64_t offset)
{
    return page_cache_word(&walk->cache, base + (Address)offset);
}

static inline uint32_t walk_u32(HeapWalk *walk, Address base, Offset offset)
{
    Address address = base + (Address)offset;
    return (uint32_t)(page_cache_word(&walk->cache, address - address % 8) >> address % 8 * 8);
}

static inline uint8_t walk_u8(HeapWalk *walk, Address base, Offset offset)
{
    return (uint8_t)walk_u32(walk, base, offset);
}

/* walk.c */

/* Counts some work, and lets the pacer act now and then. False once the census is abandoned. */
bool walk_goes_on(HeapWalk *walk, uint32_t work);

/* Whether a word is the address of something not yet met. */
static inline bool walk_is_new(HeapWalk *walk, Address object)
{
    return object >= PAGE_BYTES && object % 8 == 0 && !address_set_has(&walk->covered, object);
}

void walk_add(HeapWalk *walk, Reference reference); /* unless it is not new */
bool walk_take(HeapWalk *walk, Reference *reference);

/* Adds the reference that is kept at `slot`, as a step from `parent`. */
void walk_follow(HeapWalk *walk, Address slot, PathId parent, Step step, Address name,
                 uint32_t flags);
void walk_follow_words(HeapWalk *walk, Address first, uint64_t count, PathId parent); /* unsure */

/* Whether a size that was read can be true of what lies at the address. */
bool walk_is_plausible(HeapWalk *walk, Address address, uint64_t size_bytes);

/* Charges a block to the object, unless another has it. False when it is not plausible. */
bool walk_add_buffer(HeapWalk *walk, Visit *visit, Address address, uint64_t size_bytes);

/* containers.c. Each follows the items, and charges the tables that hold them. */
void walk_container(HeapWalk *walk, Visit *visit, bool is_namespace);
void walk_attributes(HeapWalk *walk, Visit *visit, uint64_t own_bytes);

/* frames.c */
void walk_thread_frames(HeapWalk *walk, Address thread, PathId root);
void walk_function(HeapWalk *walk, const Visit *visit);
uint64_t walk_frame_owner(HeapWalk *walk, const Visit *visit); /* returns its count of slots */

/* visit.c */
void walk_drain(HeapWalk *walk);            /* visits all that is queued */
void walk_expand_postponed(HeapWalk *walk); /* and all that those lead to */

/* sweep.c and report.c */
void walk_sweep(HeapWalk *walk, PathId root, Inventory *inventory);
void walk_report(HeapWalk *walk, Inventory *inventory);

/* Adds what a module in the file is called: "views" for a/views.py, and "a" for a/__init__.py. */
void walk_add_module_name(HeapWalk *walk, Address file_name, Buffer *out);
