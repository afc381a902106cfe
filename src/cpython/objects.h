/* Python objects in the target: their kinds, and the containers that lead to threads and tasks.
 *
 * A read that fails, or finds nonsense, gives 0 or nothing and sets `failed`, so a caller clears
 * that, follows any number of pointers, and checks once. One Objects serves one thread. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "cpython/layout.h"
#include "target/block_cache.h"

/* A subclass has the kind of its base. Where several apply, the first does. */
typedef enum {
    KIND_TASK,   /* asyncio's, in C */
    KIND_FUTURE, /* likewise */
    KIND_NONE,
    KIND_INT,
    KIND_STR,
    KIND_TUPLE,
    KIND_LIST,
    KIND_FUNCTION,
    KIND_METHOD,
    KIND_BUILTIN,
    KIND_WAKEUP, /* on 3.9: its first field is the task that it wakes */
    KIND_PARTIAL,
    KIND_GENERATOR, /* or a coroutine, or an asynchronous generator */
    KIND_WRAPPER,   /* an awaitable whose first field is what it drives */
    KIND_LOOP_HOLDER,
    KIND_PYTHON_FUTURE, /* or task */
    KIND_OTHER,
    KIND_INVALID,
} Kind;

typedef struct {
    Kind kind;
    bool is_subclass; /* of anything but `object` */
    uint64_t flags, basic_size;
    int64_t dict_offset;
    Address address;
    Offset future_bytes; /* the size of the C Future that it derives from */
} Type;

typedef struct {
    uint64_t hash; /* 0 in a dict whose keys are all strings */
    Address key, value;
    Address slot; /* where `value` is */
} DictEntry;

enum { TYPE_HINTS = 128 };

typedef VEC(Address) Addresses;
typedef VEC(DictEntry) DictEntries;

typedef struct {
    Memory memory;           /* reads `source`, and sets `failed` */
    Memory *source;          /* borrowed; may be changed between reads */
    const BlockCache *cache; /* or NULL; while it is the source, reads take a short cut */
    const Layout *layout;
    bool failed;
    Map type_indexes;
    VEC(Type) types;
    uint8_t type_hints[TYPE_HINTS]; /* indexes, by bits of their addresses */
    Map keys;                       /* the address of a name, to the str that last matched it */
    DictEntries entries;
    Buffer bytes;
} Objects;

void objects_init(Objects *objects, const Layout *layout, Memory *source);
void objects_done(Objects *objects);

/* Types and key strings are remembered by address, which is safe for a short while. */
void objects_forget(Objects *objects);

bool object_copy(Objects *objects, Address address, void *into, size_t size_bytes);
uint64_t object_word(Objects *objects, Address base, Offset offset);

/* From 3.14 the references in a frame are tagged. */
static inline Address untagged(uint64_t reference)
{
    return (reference & 3) == 3 ? 0 : reference & ~(uint64_t)3;
}

Type object_type(Objects *objects, Address object);
Kind object_kind(Objects *objects, Address object); /* 0 is KIND_NONE */

uint64_t int_read(Objects *objects, Address integer); /* from 0 to 2^60 */

/* The address of the first item of a tuple or a list, and their number, which is at most `limit`.
 */
Address sequence_items(Objects *objects, Address sequence, size_t limit, size_t *count);

/* Appends the members. False when there are more than `limit`, or the set was resized meanwhile;
 * what it appended may then be incomplete. */
bool set_read(Objects *objects, Address set, size_t limit, Addresses *members);

/* Replaces the list's contents. Not for an instance's dict, which may share its keys. */
void dict_read(Objects *objects, Address dict, DictEntries *entries);

/* A value that changes whenever a key is added. */
uint64_t dict_stamp(Objects *objects, Address dict);

/* Where a dict keeps the value for a key, or an instance or a module an attribute; 0 when it has no
 * such place. `name` is a string literal. An attribute's place may hold 0. */
Address dict_slot(Objects *objects, Address dict, const char *name);
Address attribute_slot(Objects *objects, Address object, const char *name);

/* The values themselves; 0 when absent. */
Address dict_get(Objects *objects, Address dict, const char *name);
Address attribute_get(Objects *objects, Address object, const char *name);
