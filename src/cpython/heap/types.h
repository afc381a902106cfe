/* The types that a census of the heap meets: how large their objects are, and where those keep
 * references. */
#pragma once

#include "cpython/layout.h"
#include "model/census.h"
#include "target/page_cache.h"

enum {
    TYPE_INLINE_VALUES = 1 << 2,
    TYPE_MANAGED_WEAKREF = 1 << 3,
    TYPE_MANAGED_DICT = 1 << 4,
    TYPE_IS_HEAP = 1 << 9,
    TYPE_IS_READY = 1 << 12,
    TYPE_HAS_GC = 1 << 14,
    GC_HEAD_BYTES = 16,
    GC_LINK_FLAGS = 3,
    HEAP_TYPE_HINTS = 1024,
};

/* A subclass has the shape of its base. */
typedef enum {
    SHAPE_UNKNOWN, /* any of its words may be a reference */
    SHAPE_FLOAT,
    SHAPE_INT,
    SHAPE_STR,
    SHAPE_BYTES,
    SHAPE_BYTEARRAY,
    SHAPE_ARRAY,
    SHAPE_NDARRAY,
    SHAPE_TUPLE,
    SHAPE_LIST,
    SHAPE_DICT,
    SHAPE_SET,
    SHAPE_DEQUE,
    SHAPE_CELL,
    SHAPE_WEAKREF,
    SHAPE_FUNCTION,
    SHAPE_CODE,
    SHAPE_GENERATOR,
    SHAPE_FRAME,
    SHAPE_TYPE,
    SHAPE_MODULE,
} Shape;

typedef struct {
    Offset offset;
    Address name; /* a C string, where it is known to be a reference; else 0 */
} HeapField;

typedef struct {
    Address address;
    Shape shape;
    uint32_t flags;
    uint32_t basic_size, item_size;
    uint32_t prefix_bytes; /* allocated before the object */
    int32_t dict_offset;   /* 0 for a managed dict */
    Address cached_keys;
    uint32_t first_field, field_count; /* the words that its shape does not account for */
} HeapType;

typedef struct {
    const Layout *layout; /* both are borrowed */
    PageCache *cache;
    MAP(Address, uint32_t) indexes; /* NO_INDEX for what is no type */
    VEC(HeapType) types;
    VEC(HeapField) fields;
    struct {
        Address address;
        uint32_t index;
    } hints[HEAP_TYPE_HINTS];
} HeapTypes;

void heap_types_done(HeapTypes *types);

/* The index of the type at an address, or NO_INDEX. It may move `types` and `fields`. */
uint32_t heap_types_find(HeapTypes *types, Address type);

/* The same for an object's type; NO_INDEX too when the object is not alive. */
uint32_t heap_type_of(HeapTypes *types, Address object);

/* The same for an address that may be that of no object: more of its header must be in order. */
uint32_t heap_type_of_unsure(HeapTypes *types, Address object);
bool heap_has_shape(HeapTypes *types, Address object, Shape shape);

/* Adds a C string of the target as clean text, cut to a length fit for a name. */
bool heap_read_name(PageCache *cache, Address name, Buffer *out);
