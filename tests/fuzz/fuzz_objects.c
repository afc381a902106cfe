/* Whatever a target's memory holds, reading a task or a set from it ends safely.
 *
 * An input is a byte that chooses the build, the address to start from, and then pieces of memory:
 * each an address, a 32-bit size and the bytes. The rest of memory is unreadable. */
#include "base/cursor.h"
#include "cpython/coroutines.h"
#include "cpython/layout_table.h"
#include "cpython/waiters.h"

enum { READ_LIMIT = 20000, MEMBER_LIMIT = 1000 };

typedef struct {
    Memory memory;
    VEC(Range) pieces;
    size_t reads;
} Image;

static bool copy_range(Image *image, const Range *range)
{
    if (image->reads++ > READ_LIMIT)
        return false;
    for (size_t at = 0; at < image->pieces.count; at++) {
        const Range *piece = &image->pieces.items[at];
        Address offset = range->address - piece->address;
        if (offset < piece->size_bytes && range->size_bytes <= piece->size_bytes - offset) {
            memcpy(range->into, (const char *)piece->into + offset, range->size_bytes);
            return true;
        }
    }
    return false;
}

static bool read_image(Memory *memory, Range *ranges, size_t count)
{
    bool all = true;
    for (size_t at = 0; at < count; at++) {
        ranges[at].ok = copy_range((Image *)memory, &ranges[at]);
        all = all && ranges[at].ok;
    }
    return all;
}

static Layout layout_of_build(int build)
{
    int standard_builds = BUILD_COUNT - PUBLISHING_COUNT;
    Layout layout = {.free_threaded = build >= standard_builds};
    layout.minor = OLDEST_MINOR + build - (layout.free_threaded ? PUBLISHING_COUNT : 0);
    for (const LayoutRow *row = LAYOUT_ROWS; row < LAYOUT_ROWS + LAYOUT_ROW_COUNT; row++)
        *(Offset *)((char *)&layout + row->member) = row->values[build];
    return layout;
}

static void read_task(Objects *objects, Address address)
{
    Symbols *symbols = symbols_new(1 << 20);
    CodeCache *codes = code_cache_new(objects->layout, symbols, false);
    Witnesses witnesses = {0};
    Waiters waiters = {0};
    Chain chain = {0};
    Buffer name = {0};
    Future task;

    future_read(objects, address, &witnesses, &task);
    task_read_name(objects, &task, &witnesses, &name);
    if (name.count >= TASK_NAME_BYTES)
        abort();
    objects->failed = false;
    chain_read(objects, codes, task.coroutine, &witnesses, &chain);
    objects->failed = false;
    waiters_find(&waiters, objects, &task, &witnesses);
    witnesses_check(&witnesses, objects->source);

    vec_done(&name);
    vec_done(&chain.frames);
    waiters_done(&waiters);
    witnesses_done(&witnesses);
    code_cache_free(codes);
    symbols_free(symbols);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes)
{
    Cursor cursor = cursor_over(bytes, size_bytes);
    Layout layout = layout_of_build(cursor_u8(&cursor) % BUILD_COUNT);
    Address start = cursor_u64(&cursor);
    Image image = {.memory.read = read_image};
    while (cursor.left && !cursor.failed) {
        Range piece = {.address = cursor_u64(&cursor)};
        piece.size_bytes = cursor_u32(&cursor);
        piece.into = (void *)cursor_bytes(&cursor, piece.size_bytes);
        if (!cursor.failed)
            vec_push(&image.pieces, piece);
    }

    Objects objects;
    Addresses members = {0};
    objects_init(&objects, &layout, &image.memory);
    read_task(&objects, start);
    objects.failed = false;
    set_read(&objects, attribute_get(&objects, start, "data"), MEMBER_LIMIT, &members);
    vec_done(&members);
    objects_done(&objects);
    vec_done(&image.pieces);
    return 0;
}
