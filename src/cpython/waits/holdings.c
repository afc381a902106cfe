#include "cpython/waits/holdings.h"

#include "cpython/variables.h"
#include "cpython/waits/locks.h"
#include "cpython/waits/object_names.h"
#include "cpython/waits/sites.h"
#include "cpython/waits/with_blocks.h"

enum { MANAGER_LIMIT = 256 }; /* generators that are looked into, for one chain */

typedef struct {
    const FrameReader *reader;
    Holdings *holdings;
    uint64_t holder;
    Address released;    /* by the Condition in whose wait() it sleeps */
    LiveFrames managers; /* of @contextmanager generators, still to be read */
    bool holds;
} Scan;

static void add(Scan *scan, Address object, FrameId taken_at)
{
    if (!object || object == scan->released || scan->reader->objects->failed)
        return;
    scan->holds = true;
    bool is_new = map_add(scan->holdings, object);
    Holding *holding = map_slot(scan->holdings, object);
    if (is_new) /* for an RLock, the outermost block counts */
        *holding = (Holding){scan->holder, taken_at};
    else if (holding->holder != scan->holder)
        *holding = (Holding){0};
}

/* A suspended generator's frame, which is in no chain. */
static void add_manager(Scan *scan, Address generator)
{
    Objects *objects = scan->reader->objects;
    const Layout *layout = objects->layout;
    if (object_kind(objects, generator) != KIND_GENERATOR || scan->managers.count == MANAGER_LIMIT)
        return;
    Address address = generator + (Address)layout->generator.frame;
    if (layout->generator.state == ABSENT)
        address = object_word(objects, address, 0);
    LiveFrame frame;
    if (live_frame_read(scan->reader, address, &frame))
        vec_push(&scan->managers, frame);
}

/* `importer` is the line that an import lock is charged to. */
static void add_blocks(Scan *scan, LiveFrame frame, FrameId importer)
{
    Objects *objects = scan->reader->objects;
    WithBlocks blocks;
    objects->failed = false;
    with_blocks_read(objects, &frame, &blocks);
    for (size_t at = objects->failed ? 0 : blocks.count; at--;) {
        Address manager = blocks.items[at].manager;
        objects->failed = false;
        if (object_has_type(objects, manager, "_ModuleLockManager"))
            add(scan, attribute_get(objects, manager, "_lock"), importer);
        else if (object_has_type(objects, manager, "_GeneratorContextManagerBase"))
            add_manager(scan, attribute_get(objects, manager, "gen"));
        else if (object_has_type(objects, manager, "Condition"))
            manager = attribute_get(objects, manager, "_lock");
        /* A block that lets go of its lock for a while proves nothing. */
        if (lock_type_of(objects, manager) >= LOCK_PLAIN &&
            !frame_mentions(objects, &frame, "release"))
            add(scan, manager,
                code_cache_frame_at(scan->reader->codes, &objects->memory, &frame,
                                    blocks.items[at].unit));
    }
}

bool holdings_add(Holdings *holdings, const FrameReader *reader, const LiveFrames *frames,
                  uint64_t holder)
{
    Objects *objects = reader->objects;
    const Symbols *symbols = reader->symbols;
    Scan scan = {.reader = reader, .holdings = holdings, .holder = holder};
    for (size_t at = frames->count; at-- && !scan.released;) {
        const LiveFrame *frame = &frames->items[at];
        objects->failed = false;
        if (function_is(symbols, frame->function, "threading.py", "wait") ||
            function_is(symbols, frame->function, "asyncio/locks.py", "wait") ||
            function_is(symbols, frame->function, "trio/_sync.py", "wait") ||
            function_is(symbols, frame->function, "anyio/_core/_synchronization.py", "wait"))
            scan.released =
                attribute_get(objects, frame_variable(objects, frame->address, "self"), "_lock");
    }
    FrameId importer = 0;
    for (size_t at = 0; at < frames->count; at++) {
        const LiveFrame *frame = &frames->items[at];
        if (*symbols_string(symbols, symbols_function(symbols, frame->function)->file) != '<')
            importer = frame->frame;
        add_blocks(&scan, *frame, importer);
        objects->failed = false;
        if (function_is(symbols, frame->function, "concurrent/futures/thread.py", "_worker"))
            add(&scan,
                attribute_get(objects, frame_variable(objects, frame->address, "work_item"),
                              "future"),
                0);
    }
    for (size_t at = 0; at < scan.managers.count; at++)
        add_blocks(&scan, scan.managers.items[at], 0);
    vec_done(&scan.managers);
    objects->failed = false;
    return scan.holds;
}
