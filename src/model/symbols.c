#include "model/symbols.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/map.h"

enum { PAGE_ITEMS = 2048, SMALLEST_BUDGET_BYTES = 4096, MALLOC_OVERHEAD_BYTES = 16 };
enum { ROOM_BYTES = 512 << 20, MOST_EXACT_OMISSIONS = 8 };

/* Items never move, and each is followed by the id of the next in its bucket. An item is complete
 * before the release store that puts it in a bucket, which is all that a reader needs. */
typedef struct {
    size_t item_bytes, stride_bytes;
    char **pages;
    _Atomic uint32_t *buckets;
    size_t bucket_mask;
    _Atomic uint32_t count;
} Table;

struct Symbols {
    Table strings, modules, functions, frames, stacks, waits;
    pthread_mutex_t lock;
    atomic_int references;
    atomic_uint exact_omissions;
    size_t budget_bytes, expected_bytes;
    atomic_size_t size_bytes;
    /* What stands in for anything that does not fit. */
    StringId full_string;
    FunctionId full_function;
    FrameId full_frame;
    StackId full_stack;
};

static const char *const MARKER_NAMES[FRAME_KIND_COUNT] = {
    [FRAME_GC] = "<GC>",
    [FRAME_NATIVE] = "<native>",
    [FRAME_UNREADABLE] = "<unreadable frame>",
    [FRAME_TABLE_FULL] = "<symbol table full>",
};

static void *item_at(const Table *table, uint32_t id)
{
    return table->pages[id / PAGE_ITEMS] + id % PAGE_ITEMS * table->stride_bytes;
}

static uint32_t *next_of(const Table *table, uint32_t id)
{
    return (uint32_t *)((char *)item_at(table, id) + table->item_bytes);
}

static uint32_t append(Table *table, const void *item)
{
    uint32_t id = table->count;
    if (id % PAGE_ITEMS == 0)
        table->pages[id / PAGE_ITEMS] = alloc_zeroed(PAGE_ITEMS, table->stride_bytes);
    memcpy(item_at(table, id), item, table->item_bytes);
    table->count = id + 1;
    return id;
}

static void table_init(Table *table, const void *none, size_t item_bytes, size_t alignment,
                       const Symbols *symbols, size_t most_buckets)
{
    table->item_bytes = item_bytes;
    table->stride_bytes = item_bytes + alignment;
    size_t most_items = 2 * symbols->budget_bytes / table->stride_bytes;
    size_t buckets = 256;
    while (buckets < most_buckets && buckets * 8 * table->stride_bytes < symbols->expected_bytes)
        buckets *= 2;
    table->bucket_mask = buckets - 1;
    table->buckets = alloc_zeroed(buckets, sizeof *table->buckets);
    table->pages = alloc_zeroed(most_items / PAGE_ITEMS + 1, sizeof *table->pages);
    append(table, none);
}

static void table_done(Table *table)
{
    for (uint32_t id = 0; id < table->count; id += PAGE_ITEMS)
        free(table->pages[id / PAGE_ITEMS]);
    free(table->pages);
    free(table->buckets);
}

typedef struct {
    const void *bytes; /* an item; or for `strings`, whose items are pointers, the text */
    size_t size_bytes;
    bool is_text;
} Key;

#define ITEM_KEY(item) ((Key){&(item), sizeof(item), false})

/* Inlined, like intern(), so that the size of each kind of key is a constant. */
static inline __attribute__((always_inline)) uint32_t find(const Table *table, uint32_t hash,
                                                           Key key)
{
    uint32_t id =
        atomic_load_explicit(&table->buckets[hash & table->bucket_mask], memory_order_acquire);
    for (; id; id = *next_of(table, id)) {
        const void *known = item_at(table, id);
        if (key.is_text ? strcmp(*(const char *const *)known, key.bytes) == 0
                        : memcmp(known, key.bytes, key.size_bytes) == 0)
            break;
    }
    return id;
}

static uint32_t add(Symbols *symbols, Table *table, uint32_t hash, Key key, size_t limit_bytes)
{
    pthread_mutex_lock(&symbols->lock);
    uint32_t id = find(table, hash, key);
    if (!id && symbols->size_bytes < limit_bytes) {
        char *copy = key.is_text ? alloc_string(key.bytes) : NULL;
        id = append(table, copy ? &copy : key.bytes);
        symbols->size_bytes +=
            table->stride_bytes + (copy ? key.size_bytes + MALLOC_OVERHEAD_BYTES : 0);
        _Atomic uint32_t *bucket = &table->buckets[hash & table->bucket_mask];
        *next_of(table, id) = atomic_load_explicit(bucket, memory_order_relaxed);
        atomic_store_explicit(bucket, id, memory_order_release);
    }
    pthread_mutex_unlock(&symbols->lock);
    return id;
}

/* Returns 0 when the item is new and the tables hold `limit_bytes` already. */
static inline __attribute__((always_inline)) uint32_t intern(Symbols *symbols, Table *table,
                                                             Key key, size_t limit_bytes)
{
    uint32_t hash = hash_for_bucket(key.bytes, key.size_bytes);
    uint32_t id = find(table, hash, key);
    return id || symbols->size_bytes >= limit_bytes ? id
                                                    : add(symbols, table, hash, key, limit_bytes);
}

static Key text_key(const char *text)
{
    return (Key){text, strlen(text), true};
}

static Symbols *make(size_t budget_bytes, size_t expected_bytes)
{
    Symbols *symbols = alloc_zeroed(1, sizeof *symbols);
    symbols->references = 1;
    symbols->budget_bytes = MIN(MAX(budget_bytes, SMALLEST_BUDGET_BYTES), SYMBOLS_LARGEST_BYTES);
    symbols->expected_bytes = MIN(expected_bytes, symbols->budget_bytes);
    pthread_mutex_init(&symbols->lock, NULL);

    const char *empty = "";
    Frame no_frame = {.column = NO_COLUMN, .end_column = NO_COLUMN};
    table_init(&symbols->strings, &empty, sizeof(void *), sizeof(void *), symbols, 1 << 17);
    table_init(&symbols->modules, &(Module){0}, sizeof(Module), 8, symbols, 1 << 8);
    table_init(&symbols->waits, &(Wait){0}, sizeof(Wait), 8, symbols, 1 << 14);
    table_init(&symbols->functions, &(Function){0}, sizeof(Function), 4, symbols, 1 << 17);
    table_init(&symbols->frames, &no_frame, sizeof no_frame, 4, symbols, 1 << 17);
    table_init(&symbols->stacks, &(Stack){0}, sizeof(Stack), 4, symbols, 1 << 19);

    symbols->full_frame = symbols_intern_marker(symbols, FRAME_TABLE_FULL, NULL);
    symbols->full_function = symbols_frame(symbols, symbols->full_frame)->function;
    symbols->full_string = symbols_function(symbols, symbols->full_function)->name;
    symbols->full_stack = symbols_intern_stack(symbols, 0, symbols->full_frame);
    return symbols;
}

Symbols *symbols_new(size_t budget_bytes)
{
    return make(budget_bytes, budget_bytes);
}

Symbols *symbols_new_roomy(size_t expected_bytes)
{
    return make(MIN(expected_bytes, SYMBOLS_LARGEST_BYTES) + ROOM_BYTES, expected_bytes);
}

Symbols *symbols_retain(Symbols *symbols)
{
    if (symbols)
        symbols->references++;
    return symbols;
}

void symbols_free(Symbols *symbols)
{
    if (!symbols || --symbols->references)
        return;
    for (StringId id = 1; id < symbols->strings.count; id++)
        free(*(char **)item_at(&symbols->strings, id));
    table_done(&symbols->strings);
    table_done(&symbols->modules);
    table_done(&symbols->waits);
    table_done(&symbols->functions);
    table_done(&symbols->frames);
    table_done(&symbols->stacks);
    pthread_mutex_destroy(&symbols->lock);
    free(symbols);
}

size_t symbols_size_bytes(const Symbols *symbols)
{
    return symbols->size_bytes;
}

size_t symbols_expected_bytes(const Symbols *symbols)
{
    return symbols->expected_bytes;
}

StringId symbols_intern_string(Symbols *symbols, const char *clean_text)
{
    if (!*clean_text)
        return 0;
    StringId id = intern(symbols, &symbols->strings, text_key(clean_text), symbols->budget_bytes);
    return id ? id : symbols->full_string;
}

ModuleId symbols_intern_module(Symbols *symbols, Module module)
{
    return intern(symbols, &symbols->modules, ITEM_KEY(module), symbols->budget_bytes);
}

WaitId symbols_intern_wait(Symbols *symbols, Wait wait)
{
    return intern(symbols, &symbols->waits, ITEM_KEY(wait), symbols->budget_bytes);
}

FunctionId symbols_intern_function(Symbols *symbols, Function function)
{
    FunctionId id = intern(symbols, &symbols->functions, ITEM_KEY(function), symbols->budget_bytes);
    return id ? id : symbols->full_function;
}

FrameId symbols_intern_frame(Symbols *symbols, Frame frame)
{
    if (frame.function == symbols->full_function)
        return symbols->full_frame;
    FrameId id = intern(symbols, &symbols->frames, ITEM_KEY(frame), symbols->budget_bytes);
    return id ? id : symbols->full_frame;
}

FrameId symbols_intern_line(Symbols *symbols, FunctionId function, int32_t line)
{
    return symbols_intern_frame(symbols,
                                (Frame){function, line, line, NO_COLUMN, NO_COLUMN, 0, 0, 0});
}

FrameId symbols_intern_marker(Symbols *symbols, FrameKind kind, const char *name)
{
    Function function = {.name = symbols_intern_string(symbols, name ? name : MARKER_NAMES[kind]),
                         .kind = kind};
    return symbols_intern_line(symbols, symbols_intern_function(symbols, function), NO_LINE);
}

FrameId symbols_intern_omitted(Symbols *symbols, size_t count)
{
    char name[64];
    snprintf(name, sizeof name, "<%zu frames omitted>", count);
    bool is_known = intern(symbols, &symbols->strings, text_key(name), 0);
    if (!is_known && count > 1 && symbols->exact_omissions++ >= MOST_EXACT_OMISSIONS) {
        size_t power = 1;
        while (power <= (count - 1) / 10)
            power *= 10;
        snprintf(name, sizeof name, "<over %zu frames omitted>", power);
    }
    return symbols_intern_marker(symbols, FRAME_OMITTED, name);
}

StackId symbols_intern_stack(Symbols *symbols, StackId parent, FrameId frame)
{
    const Stack *below = symbols_stack(symbols, parent);
    if (parent && below->frame == symbols->full_frame)
        return parent;
    Stack stack = {parent, frame, below->depth + 1};
    /* A new stack's frames are added one after another, so most follow their callers. */
    if (parent + 1 < symbols->stacks.count &&
        memcmp(symbols_stack(symbols, parent + 1), &stack, sizeof stack) == 0)
        return parent + 1;
    StackId id = intern(symbols, &symbols->stacks, ITEM_KEY(stack), symbols->budget_bytes);
    if (id)
        return id;
    /* A little room past the budget lets the callers that we know stay in the stack. */
    stack.frame = symbols->full_frame;
    id = intern(symbols, &symbols->stacks, ITEM_KEY(stack), symbols->budget_bytes / 16 * 17);
    return id ? id : symbols->full_stack;
}

const char *symbols_string(const Symbols *symbols, StringId id)
{
    return *(const char *const *)item_at(&symbols->strings, id);
}

const Module *symbols_module(const Symbols *symbols, ModuleId id)
{
    return item_at(&symbols->modules, id);
}

const Wait *symbols_wait(const Symbols *symbols, WaitId id)
{
    return item_at(&symbols->waits, id);
}

const Function *symbols_function(const Symbols *symbols, FunctionId id)
{
    return item_at(&symbols->functions, id);
}

const Frame *symbols_frame(const Symbols *symbols, FrameId id)
{
    return item_at(&symbols->frames, id);
}

const Stack *symbols_stack(const Symbols *symbols, StackId id)
{
    return item_at(&symbols->stacks, id);
}

const Function *symbols_function_of(const Symbols *symbols, FrameId frame)
{
    return symbols_function(symbols, symbols_frame(symbols, frame)->function);
}

const char *symbols_module_path(const Symbols *symbols, const Function *function)
{
    return symbols_string(symbols, symbols_module(symbols, function->module)->path);
}

FrameKind symbols_leaf_kind(const Symbols *symbols, StackId stack)
{
    return symbols_function_of(symbols, symbols_stack(symbols, stack)->frame)->kind;
}

void symbols_unwind(const Symbols *symbols, StackId stack, FrameList *frames)
{
    frames->count = symbols_stack(symbols, stack)->depth;
    vec_reserve(frames, frames->count);
    for (size_t at = frames->count; at--;) {
        const Stack *node = symbols_stack(symbols, stack);
        frames->items[at] = node->frame;
        stack = node->parent;
    }
}

uint32_t symbols_string_count(const Symbols *symbols)
{
    return symbols->strings.count;
}

uint32_t symbols_module_count(const Symbols *symbols)
{
    return symbols->modules.count;
}

uint32_t symbols_wait_count(const Symbols *symbols)
{
    return symbols->waits.count;
}

uint32_t symbols_function_count(const Symbols *symbols)
{
    return symbols->functions.count;
}

uint32_t symbols_frame_count(const Symbols *symbols)
{
    return symbols->frames.count;
}

uint32_t symbols_stack_count(const Symbols *symbols)
{
    return symbols->stacks.count;
}
