#include "cpython/runtimes/greenlet_search.h"

#include "target/pages.h"

enum {
    ALIGNMENT_BYTES = 16,
    IMAGE_BYTES = 1 << 20, /* more than all of greenlet's extension */
    VTABLE_LIMIT = 4096,
    SMALLEST_STATE_BYTES = 128,
    LARGEST_STATE_BYTES = 288,
    /* pymalloc's pool_header. */
    POOL_SIZE_CLASS = 36,
    POOL_LAST_OFFSET = 44,
    POOL_HEADER_BYTES = 48,
    LARGE_POOL_BYTES = 16384, /* from 3.10; before, one page */
    BATCH_PAGES = 256,
    SPARE_PAGES = 1024, /* that are remembered though they have no greenlet at present */
};

/* C++ keeps a class's name just before its vtable, in its type_info. */
static VtableKind read_vtable(Objects *objects, Address vtable)
{
    char name[sizeof "N8greenlet12UserGreenletE"];
    Address type_info = object_word(objects, vtable, -8);
    object_copy(objects, object_word(objects, type_info, 8), name, sizeof name);
    return memcmp(name, "N8greenlet12UserGreenletE", sizeof name) == 0   ? VTABLE_USER
           : memcmp(name, "N8greenlet12MainGreenletE", sizeof name) == 0 ? VTABLE_MAIN
                                                                         : VTABLE_OTHER;
}

/* Returns whether it has any. A freed object's first word is the allocator's. */
static bool scan_page(GreenletSearch *search, Objects *objects, Address page, const char *bytes)
{
    bool has_any = false;
    for (size_t at = 0; at < PAGE_BYTES; at += ALIGNMENT_BYTES) {
        Address word = load_u64(bytes, at);
        if (search->type - word > IMAGE_BYTES)
            continue;
        if (word == search->user_vtable) {
            vec_push(&search->others, page + at);
            has_any = true;
            continue;
        }
        if (search->vtables.count == VTABLE_LIMIT)
            map_clear(&search->vtables);
        VtableKind *kind = map_find(&search->vtables, word);
        if (!kind) {
            VtableKind found = read_vtable(objects, word);
            *(kind = map_slot(&search->vtables, word)) = found;
        }
        if (*kind != VTABLE_OTHER)
            vec_push(*kind == VTABLE_MAIN ? &search->mains : &search->others, page + at);
        search->user_vtable = *kind == VTABLE_USER ? word : search->user_vtable;
        has_any |= *kind != VTABLE_OTHER;
    }
    return has_any;
}

/* The size of the blocks of the pool that has this header; 0 when it is no pool's. */
static uint64_t block_bytes_of(const void *header, size_t pool_bytes)
{
    uint64_t size_bytes =
        ((uint64_t)(uint32_t)load_i32(header, POOL_SIZE_CLASS) + 1) * ALIGNMENT_BYTES;
    return (uint32_t)load_i32(header, POOL_LAST_OFFSET) + size_bytes == pool_bytes ? size_bytes : 0;
}

/* 0 with another allocator. */
static size_t find_pool_bytes(Objects *objects, Address small_object)
{
    for (size_t pool_bytes = PAGE_BYTES; pool_bytes <= LARGE_POOL_BYTES; pool_bytes *= 4) {
        char header[POOL_HEADER_BYTES];
        if (object_copy(objects, small_object - small_object % pool_bytes, header, sizeof header) &&
            block_bytes_of(header, pool_bytes))
            return pool_bytes;
    }
    return 0;
}

typedef struct {
    GreenletSearch *search;
    Objects *objects;
    PageSource *pages;
    size_t pool_bytes;
    char bytes[LARGE_POOL_BYTES];
} Sweep;

static bool is_of_use(Sweep *sweep, Address pool)
{
    if (!sweep->pages->read_resident(sweep->pages, pool, 1, sweep->bytes))
        return false;
    uint64_t size_bytes = block_bytes_of(sweep->bytes, sweep->pool_bytes);
    return !sweep->pool_bytes ||
           (size_bytes >= SMALLEST_STATE_BYTES && size_bytes <= LARGEST_STATE_BYTES);
}

/* One greenlet makes all of its pool worth remembering. */
static void sweep_pages(Sweep *sweep, Address first, size_t count)
{
    uint8_t states[BATCH_PAGES];
    size_t step = MAX(1, sweep->pool_bytes / PAGE_BYTES);
    sweep->pages->read_states(sweep->pages, first, count, states);
    for (size_t at = 0; at + step <= count; at += step) {
        Address pool = first + at * PAGE_BYTES;
        if (states[at] != PAGE_ANONYMOUS || !is_of_use(sweep, pool))
            continue;
        size_t resident = 1;
        while (resident < step && states[at + resident] == PAGE_ANONYMOUS)
            resident++;
        if (resident > 1 && !sweep->pages->read_resident(sweep->pages, pool + PAGE_BYTES,
                                                         resident - 1, sweep->bytes + PAGE_BYTES))
            resident = 1;
        bool has_any = false;
        for (size_t page = 0; page < resident && !has_any; page++)
            has_any = scan_page(sweep->search, sweep->objects, pool + page * PAGE_BYTES,
                                sweep->bytes + page * PAGE_BYTES);
        for (size_t page = 0; has_any && page < step; page++)
            map_add(&sweep->search->pages, pool + page * PAGE_BYTES);
    }
}

bool greenlet_search_heap(GreenletSearch *search, const Process *process, Objects *objects,
                          Address small_object)
{
    Sweep sweep = {
        search, objects, pages_open(process, NULL), find_pool_bytes(objects, small_object), {0}};
    if (!sweep.pages)
        return false;
    if (search->pages.count > search->others.count + SPARE_PAGES)
        map_clear(&search->pages);
    Extents extents = {0};
    sweep.pages->list_extents(sweep.pages, &extents);
    for (size_t at = 0; at < extents.count; at++) {
        Address end = extents.items[at].end;
        for (Address first = round_up(extents.items[at].start, MAX(sweep.pool_bytes, PAGE_BYTES));
             first < end; first += (Address)BATCH_PAGES * PAGE_BYTES)
            sweep_pages(&sweep, first, MIN(BATCH_PAGES, (end - first) / PAGE_BYTES));
    }
    vec_done(&extents);
    pages_close(sweep.pages);
    return true;
}

void greenlet_search_pages(GreenletSearch *search, Objects *objects,
                           void (*visit)(void *context, Objects *objects, Address state),
                           void *context)
{
    search->mains.count = search->others.count = 0;
    for (size_t at = 0; at < search->pages.count; at++) {
        char bytes[PAGE_BYTES];
        size_t first = search->others.count;
        if (object_copy(objects, search->pages.items[at].key, bytes, sizeof bytes))
            scan_page(search, objects, search->pages.items[at].key, bytes);
        for (; first < search->others.count; first++)
            visit(context, objects, search->others.items[first]);
    }
}

void greenlet_search_done(GreenletSearch *search)
{
    map_done(&search->vtables);
    map_done(&search->pages);
    vec_done(&search->mains);
    vec_done(&search->others);
}
