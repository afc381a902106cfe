/* Python objects in the target: their types, their attributes, and the built-in containers.
 *
 * A read that fails, or finds nonsense, gives 0 or nothing and sets `failed`, so a caller clears
 * that, follows any number of pointers, and checks once. One Objects serves one thread. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "cpython/layout.h"
#include "cpython/library_classes.h"
#include "target/block_cache.h"

/* A subclass has the kind of its base. Where several apply, the first does. */
typedef enum {
    KIND_TASK,   /* asyncio's, in C */
    KIND_FUTURE, /* likewise */
    KIND_NONE,
    KIND_BOOL,
    KIND_INT,
    KIND_FLOAT,
    KIND_STR,
    KIND_BYTES,
    KIND_BYTEARRAY,
    KIND_TUPLE,
    KIND_LIST,
    KIND_DICT,
    KIND_SET, /* or a frozenset */
    KIND_CELL,
    KIND_EXCEPTION,
    KIND_MODULE,
    KIND_ENUM_CLASS, /* the kind of an enum member's type */
    KIND_CLASS,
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

enum { FLAG_HEAP_TYPE = 1 << 9, BASE_LIMIT = 64 }; /* a flag; and how many bases a type may have */

typedef struct {
    Kind kind;
    LibraryClass library_class; /* its own, or its nearest base's */
    bool is_subclass;           /* of anything but `object` */
    bool has_slots;             /* it or a base has __slots__ */
    uint64_t flags, basic_size, item_size;
    int64_t dict_offset;
    Address address;
    Address name;        /* a C string */
    Offset future_bytes; /* the size of the C Future that it derives from */
} Type;

typedef struct {
    uint64_t hash; /* 0 in a dict whose keys are all strings */
    Address key, value;
    Address slot; /* where `value` is */
} DictEntry;

typedef struct {
    Address name; /* a str; or for one of __slots__, a C string */
    Address value;
    bool is_slot;
} Attribute;

enum { TYPE_HINTS = 256, C_STRING_LIMIT_BYTES = 128 };

typedef VEC(Address) Addresses;
typedef VEC(DictEntry) DictEntries;
typedef VEC(Attribute) Attributes;

typedef struct {
    Memory memory;     /* reads `source`, and sets `failed` */
    Memory *source;    /* borrowed; may be changed between reads */
    BlockCache *cache; /* or NULL; while it is the source, reads take a short cut */
    const Layout *layout;
    bool failed;
    MAP(Address, Type) types;
    uint8_t type_hints[TYPE_HINTS]; /* indexes, by bits of their addresses */
    MAP(uintptr_t, Address) keys;   /* the address of a name, to the str that last matched it */
    struct {
        const char *name;
        Address key;
    } last_mismatch;
    DictEntries entries;
    Buffer bytes;
} Objects;

void objects_init(Objects *objects, const Layout *layout, Memory *source);
void objects_done(Objects *objects);

/* Types and key strings are remembered by address, which is safe for a short while. */
void objects_forget(Objects *objects);

bool object_copy(Objects *objects, Address address, void *into, size_t size_bytes);

/* The bytes themselves where the cache has them at hand, valid until the next read; else NULL. */
static inline const char *object_peek(const Objects *objects, Address address, size_t size_bytes)
{
    bool is_cached = objects->cache && objects->source == &objects->cache->memory;
    return is_cached ? block_cache_peek(objects->cache, address, size_bytes) : NULL;
}

static inline uint64_t object_word(Objects *objects, Address base, Offset offset)
{
    uint64_t word;
    Address address = base + (Address)(int64_t)offset;
    const char *bytes = object_peek(objects, address, sizeof word);
    if (bytes)
        return load_u64(bytes, 0);
    object_copy(objects, address, &word, sizeof word);
    return word;
}

/* From 3.14 the references in a frame are tagged. */
static inline Address untagged(uint64_t reference)
{
    return (reference & 3) == 3 ? 0 : reference & ~(uint64_t)3;
}

/* Adds the first C_STRING_LIMIT_BYTES of a C string, as clean text. */
void c_string_read(Objects *objects, Address string, Buffer *out);

/* From the type's own address. What the second gives is valid until the next call. */
Type type_read(Objects *objects, Address type);
const Type *type_find(Objects *objects, Address address);

static inline uint8_t *type_hint(Objects *objects, Address type)
{
    return &objects->type_hints[type * 0x9E3779B97F4A7C15U >> 56];
}

static inline Type object_type(Objects *objects, Address object)
{
    Address type = object_word(objects, object, objects->layout->object.type);
    uint8_t hint = *type_hint(objects, type);
    bool is_known = hint < objects->types.count && objects->types.items[hint].key == type;
    return *(is_known ? &objects->types.items[hint].value : type_find(objects, type));
}

/* 0 is KIND_NONE. */
static inline Kind object_kind(Objects *objects, Address object)
{
    return object ? object_type(objects, object).kind : KIND_NONE;
}

/* Adds tp_name: "Order" for a class, "_thread.lock" for a type written in C. */
void object_add_type_name(Objects *objects, Address object, Buffer *out);

/* Whether its type, or a base of that, has this tp_name. False for 0. */
bool object_has_type(Objects *objects, Address object, const char *name);

uint64_t int_read(Objects *objects, Address integer); /* from 0 to 2^60 */

/* The address of the first item of a tuple or a list, and their number, which is at most `limit`.
 */
Address sequence_items(Objects *objects, Address sequence, size_t limit, size_t *count);

/* Appends the members. False when there are more than `limit`, or the set was resized meanwhile;
 * what it appended may then be incomplete. */
bool set_read(Objects *objects, Address set, size_t limit, Addresses *members);

/* Appends at most `limit` members, however large the set is. */
void set_read_first(Objects *objects, Address set, size_t limit, Addresses *members);

/* Both replace the list's contents. The first fails beyond a million entries. The second gives at
 * most `limit` of the first entries, however large the dict is. */
void dict_read(Objects *objects, Address dict, DictEntries *entries);
void dict_read_first(Objects *objects, Address dict, size_t limit, DictEntries *entries);

/* Appends at most `limit` of the first items of a CLASS_DEQUE. */
void deque_read(Objects *objects, Address deque, size_t limit, Addresses *items);

/* A value that changes whenever a key is added. */
uint64_t dict_stamp(Objects *objects, Address dict);

/* Where a dict keeps the value for a key, or an instance or a module an attribute; 0 when it has no
 * such place. `name` is a string literal. An attribute's place may hold 0. */
Address dict_slot(Objects *objects, Address dict, const char *name);
Address attribute_slot(Objects *objects, Address object, const char *name);

/* The values themselves; 0 when absent. */
Address dict_get(Objects *objects, Address dict, const char *name);
Address attribute_get(Objects *objects, Address object, const char *name);

/* Replaces the list's contents with at most `limit` of an instance's or a module's attributes:
 * __slots__, then inline values or __dict__. */
void attributes_read(Objects *objects, Address object, size_t limit, Attributes *attributes);
void attribute_add_name(Objects *objects, const Attribute *attribute, Buffer *out);

/* An instance's __dict__; 0 when it has none, or holds its values inline. */
Address instance_dict(Objects *objects, Address object);
