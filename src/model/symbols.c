#include "model/symbols.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/alloc.h"
#include "base/map.h"

enum { PAGE_ITEMS = 2048, SMALLEST_BUDGET_BYTES = 4096, MALLOC_OVERHEAD_BYTES = 16 };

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
    Table strings, functions, frames, stacks;
    pthread_mutex_t lock;
    size_t budget_bytes;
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
                       size_t budget_bytes, size_t most_buckets)
{
    table->item_bytes = item_bytes;
    table->stride_bytes = item_bytes + alignment;
    size_t most_items = 2 * budget_bytes / table->stride_bytes;
    size_t buckets = 256;
    while (buckets < most_buckets && buckets * 16 < most_items)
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

/* An item of `strings` is a pointer to its text; the others are compared byte for byte. */
static uint32_t find(const Table *table, uint64_t hash, const void *item, const char *text)
{
    uint32_t id =
        atomic_load_explicit(&table->buckets[hash & table->bucket_mask], memory_order_acquire);
    for (; id; id = *next_of(table, id)) {
        const void *known = item_at(table, id);
        if (text ? strcmp(*(const char *const *)known, text) == 0
                 : memcmp(known, item, table->item_bytes) == 0)
            break;
    }
    return id;
}

/* Returns 0 when the item is new and the tables hold `limit_bytes` already. */
static uint32_t intern(Symbols *symbols, Table *table, const void *item, const char *text,
                       size_t limit_bytes)
{
    size_t text_bytes = text ? strlen(text) : 0;
    uint64_t hash = text ? hash_bytes(0, text, text_bytes) : hash_bytes(0, item, table->item_bytes);
    uint32_t id = find(table, hash, item, text);
    if (id || symbols->size_bytes >= limit_bytes)
        return id;

    pthread_mutex_lock(&symbols->lock);
    id = find(table, hash, item, text);
    if (!id && symbols->size_bytes < limit_bytes) {
        char *copy = text ? alloc_string(text) : NULL;
        id = append(table, text ? &copy : item);
        symbols->size_bytes +=
            table->stride_bytes + (text ? text_bytes + MALLOC_OVERHEAD_BYTES : 0);
        _Atomic uint32_t *bucket = &table->buckets[hash & table->bucket_mask];
        *next_of(table, id) = atomic_load_explicit(bucket, memory_order_relaxed);
        atomic_store_explicit(bucket, id, memory_order_release);
    }
    pthread_mutex_unlock(&symbols->lock);
    return id;
}

Symbols *symbols_new(size_t budget_bytes)
{
    Symbols *symbols = alloc_zeroed(1, sizeof *symbols);
    size_t budget = MIN(MAX(budget_bytes, SMALLEST_BUDGET_BYTES), SYMBOLS_LARGEST_BYTES);
    symbols->budget_bytes = budget;
    pthread_mutex_init(&symbols->lock, NULL);

    const char *empty = "";
    Frame no_frame = {.column = NO_COLUMN, .end_column = NO_COLUMN};
    table_init(&symbols->strings, &empty, sizeof(void *), sizeof(void *), budget, 1 << 17);
    table_init(&symbols->functions, &(Function){0}, sizeof(Function), 4, budget, 1 << 17);
    table_init(&symbols->frames, &no_frame, sizeof no_frame, 4, budget, 1 << 17);
    table_init(&symbols->stacks, &(Stack){0}, sizeof(Stack), 4, budget, 1 << 19);

    symbols->full_frame = symbols_intern_marker(symbols, FRAME_TABLE_FULL, NULL);
    symbols->full_function = symbols_frame(symbols, symbols->full_frame)->function;
    symbols->full_string = symbols_function(symbols, symbols->full_function)->name;
    symbols->full_stack = symbols_intern_stack(symbols, 0, symbols->full_frame);
    return symbols;
}

void symbols_free(Symbols *symbols)
{
    if (!symbols)
        return;
    for (StringId id = 1; id < symbols->strings.count; id++)
        free(*(char **)item_at(&symbols->strings, id));
    table_done(&symbols->strings);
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

size_t symbols_budget_bytes(const Symbols *symbols)
{
    return symbols->budget_bytes;
}

StringId symbols_intern_string(Symbols *symbols, const char *clean_text)
{
    if (!*clean_text)
        return 0;
    StringId id = intern(symbols, &symbols->strings, NULL, clean_text, symbols->budget_bytes);
    return id ? id : symbols->full_string;
}

FunctionId symbols_intern_function(Symbols *symbols, Function function)
{
    FunctionId id = intern(symbols, &symbols->functions, &function, NULL, symbols->budget_bytes);
    return id ? id : symbols->full_function;
}

FrameId symbols_intern_frame(Symbols *symbols, Frame frame)
{
    if (frame.function == symbols->full_function)
        return symbols->full_frame;
    FrameId id = intern(symbols, &symbols->frames, &frame, NULL, symbols->budget_bytes);
    return id ? id : symbols->full_frame;
}

FrameId symbols_intern_line(Symbols *symbols, FunctionId function, int32_t line)
{
    return symbols_intern_frame(symbols, (Frame){function, line, line, NO_COLUMN, NO_COLUMN, 0});
}

FrameId symbols_intern_marker(Symbols *symbols, FrameKind kind, const char *name)
{
    Function function = {.name = symbols_intern_string(symbols, name ? name : MARKER_NAMES[kind]),
                         .kind = kind};
    return symbols_intern_line(symbols, symbols_intern_function(symbols, function), NO_LINE);
}

StackId symbols_intern_stack(Symbols *symbols, StackId parent, FrameId frame)
{
    const Stack *below = symbols_stack(symbols, parent);
    if (parent && below->frame == symbols->full_frame)
        return parent;
    Stack stack = {parent, frame, below->depth + 1};
    StackId id = intern(symbols, &symbols->stacks, &stack, NULL, symbols->budget_bytes);
    if (id)
        return id;
    /* A little room past the budget lets the callers that we know stay in the stack. */
    stack.frame = symbols->full_frame;
    id = intern(symbols, &symbols->stacks, &stack, NULL, symbols->budget_bytes / 16 * 17);
    return id ? id : symbols->full_stack;
}

const char *symbols_string(const Symbols *symbols, StringId id)
{
    return *(const char *const *)item_at(&symbols->strings, id);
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
