#include "cpython/runtimes/gevent.h"

#include "cpython/variables.h"

enum {
    SLOT_LIMIT = 24,
    WAITER_LIMIT = 1 << 18,
    GREENLET_FIELDS = 24, /* the bytes after the header that are greenlet's own */
};

static const struct {
    WaitKind kind;
    const char *call;
} WAITS[CLASS_AWAITING_GREENLET + 1] = {
    [CLASS_GEVENT_SEMAPHORE] = {WAIT_SEMAPHORE, "acquire"},
    [CLASS_GEVENT_EVENT] = {WAIT_EVENT, "wait"},
    [CLASS_GEVENT_RESULT] = {WAIT_FUTURE, "get"},
    [CLASS_GEVENT_QUEUE] = {WAIT_QUEUE, "get"},
    [CLASS_GEVENT_GREENLET] = {WAIT_JOIN, "join"},
};

/* The word may be anything. */
static Type type_of_word(Objects *objects, Address word)
{
    objects->failed = false;
    return word < PAGE_BYTES || word % sizeof(Address) ? (Type){.kind = KIND_INVALID}
                                                       : object_type(objects, word);
}

/* The word itself, or the `self` of a bound method. */
static Address unbound(Objects *objects, Address word)
{
    Kind kind = type_of_word(objects, word).kind;
    const Layout *layout = objects->layout;
    return kind == KIND_METHOD    ? object_word(objects, word, layout->callable.method_self)
           : kind == KIND_BUILTIN ? object_word(objects, word, layout->callable.builtin_self)
                                  : word;
}

/* Cython lays fields out as it likes, so they are told apart by what they hold. */
static size_t read_fields(Objects *objects, Address object, Address fields[GEVENT_FIELD_LIMIT])
{
    Type type = type_of_word(objects, object);
    size_t start = (size_t)objects->layout->object.body +
                   (type.library_class >= CLASS_GREENLET ? GREENLET_FIELDS : 0);
    size_t count = MIN((type.basic_size - MIN(type.basic_size, start)) / 8, GEVENT_FIELD_LIMIT);
    return count && object_copy(objects, object + start, fields, count * 8) ? count : 0;
}

/* An entry is a greenlet's `switch`, a Waiter that holds the greenlet, or a method of what holds a
 * Waiter. */
static void add_woken(GeventLinks *links, Objects *objects, Address object, Address entry)
{
    enum { HOLDERS = 3 };
    bool puts = false;
    entry = unbound(objects, entry);
    for (int depth = 0; entry && depth < HOLDERS; depth++) {
        LibraryClass holder = type_of_word(objects, entry).library_class;
        if (holder >= CLASS_GREENLET)
            *map_slot(&links->wakes, (WakeKey){object, entry}) = puts;
        if (holder != CLASS_GEVENT_WAITER && holder != CLASS_GEVENT_ITEM_WAITER)
            return;
        puts = holder == CLASS_GEVENT_ITEM_WAITER;
        Address fields[GEVENT_FIELD_LIMIT];
        size_t count = read_fields(objects, entry, fields);
        entry = 0;
        for (size_t at = 0; at < count; at++) {
            if (fields[at] == links->seen_fields[at])
                continue;
            LibraryClass field = type_of_word(objects, fields[at]).library_class;
            links->seen_fields[at] = field == CLASS_GEVENT_WAITER ? 0 : fields[at];
            if (field >= CLASS_GREENLET)
                *map_slot(&links->wakes, (WakeKey){object, fields[at]}) = puts;
            else if (field == CLASS_GEVENT_WAITER)
                entry = fields[at];
        }
    }
}

static void list_items(Objects *objects, Address container, Addresses *items)
{
    Type type = type_of_word(objects, container);
    size_t count = 0;
    Address first = type.kind == KIND_LIST || type.kind == KIND_TUPLE
                        ? sequence_items(objects, container, WAITER_LIMIT, &count)
                        : 0;
    vec_reserve(items, count + 1);
    items->count = count && object_copy(objects, first, items->items, count * 8) ? count : 0;
    if (type.library_class == CLASS_DEQUE)
        deque_read(objects, container, WAITER_LIMIT, items);
    else if (type.kind == KIND_SET)
        set_read_first(objects, container, WAITER_LIMIT, items);
}

/* NULL unless the object is to wake the greenlet. */
static const bool *find_wake(GeventLinks *links, Objects *objects, Address object, Address greenlet)
{
    Address fields[GEVENT_FIELD_LIMIT];
    size_t count = map_add(&links->objects, object) ? read_fields(objects, object, fields) : 0;
    for (size_t at = 0; at < count; at++) {
        if (type_of_word(objects, fields[at]).kind == KIND_TUPLE)
            continue; /* a greenlet's arguments */
        list_items(objects, fields[at], &links->items);
        memset(links->seen_fields, 0, sizeof links->seen_fields);
        for (size_t item = 0; item < links->items.count; item++)
            add_woken(links, objects, object, links->items.items[item]);
    }
    return map_find(&links->wakes, (WakeKey){object, greenlet});
}

static bool try_object(GeventLinks *links, TaskReader *reader, Address greenlet, Address object)
{
    LibraryClass found = type_of_word(reader->objects, object).library_class;
    const bool *puts =
        WAITS[found].call ? find_wake(links, reader->objects, object, greenlet) : NULL;
    if (!puts)
        return false;
    if (found == CLASS_GEVENT_GREENLET)
        vec_push(&reader->links, (TaskLink){LINK_AWAITED, 0, object, 0});
    reader->wait = (TaskWait){WAITS[found].kind, *puts ? "put" : WAITS[found].call, object, 0};
    return true;
}

/* As joinall() takes them. */
static bool try_collection(GeventLinks *links, TaskReader *reader, Address greenlet,
                           Address collection)
{
    Objects *objects = reader->objects;
    Kind kind = type_of_word(objects, collection).kind;
    if (kind != KIND_LIST && kind != KIND_TUPLE && kind != KIND_SET)
        return false;
    Addresses members = {0};
    size_t count;
    Address first = kind == KIND_SET ? 0 : sequence_items(objects, collection, 1, &count);
    if (kind == KIND_SET ||
        (count && WAITS[type_of_word(objects, object_word(objects, first, 0)).library_class].call))
        list_items(objects, collection, &members);
    bool found = false;
    for (size_t at = 0; at < members.count; at++)
        found |= try_object(links, reader, greenlet, members.items[at]);
    vec_done(&members);
    return found;
}

static void find_wait(GeventLinks *links, TaskReader *reader, Address greenlet,
                      const FrameSource *source)
{
    Objects *objects = reader->objects;
    const LiveFrame *leaf = vec_last(&reader->chain.frames);
    const Layout *layout = objects->layout;
    size_t count =
        MIN((uint32_t)object_word(objects, leaf->code, layout->code.stack_size), SLOT_LIMIT);
    Address first =
        layout->frame.value_stack != ABSENT
            ? frame_value_stack(objects, leaf->address)
            : leaf->address + (Address)layout->frame.locals +
                  8 * (Address)(uint32_t)object_word(objects, leaf->code, layout->code.local_count);
    Address slots[SLOT_LIMIT];
    if (!count || !frame_source_copy(objects, source, first, slots, count * sizeof *slots))
        return;
    /* While neither its frames nor these change, the way back need not be found again. */
    uint64_t all_slots = hash_bytes(0, slots, count * sizeof *slots);
    for (size_t at = 0; at < count; at++) {
        Address object = unbound(objects, untagged(slots[at]));
        uint64_t evidence = hash_word(hash_word(all_slots, at), object);
        if (reader->unmoved_wait.evidence == evidence) {
            reader->wait = reader->unmoved_wait;
            return;
        }
        if (try_object(links, reader, greenlet, object)) {
            reader->wait.evidence =
                reader->wait.kind == WAIT_JOIN ? 0 : evidence; /* it has a link */
            return;
        }
        if (try_collection(links, reader, greenlet, object))
            return;
    }
}

/* Its one weak reference. */
static void find_spawner(GeventLinks *links, TaskReader *reader, Address greenlet)
{
    Objects *objects = reader->objects;
    Offset body = objects->layout->object.body;
    Address fields[GEVENT_FIELD_LIMIT];
    size_t count = links->spawner ? 0 : read_fields(objects, greenlet, fields);
    for (size_t at = 0; at < count && !links->spawner; at++)
        if (type_of_word(objects, fields[at]).library_class == CLASS_WEAK_REFERENCE &&
            object_word(objects, fields[at], body) != greenlet)
            links->spawner = body + GREENLET_FIELDS + (Offset)at * 8;
    Address reference = links->spawner ? object_word(objects, greenlet, links->spawner) : 0;
    if (type_of_word(objects, reference).library_class == CLASS_WEAK_REFERENCE)
        vec_push(&reader->links,
                 (TaskLink){LINK_SPAWNER, 0, object_word(objects, reference, body), 0});
}

void gevent_find_links(GeventLinks *links, TaskReader *reader, Address greenlet,
                       const FrameSource *source)
{
    Objects *objects = reader->objects;
    const LiveFrames *frames = &reader->chain.frames;
    if (object_type(objects, greenlet).library_class == CLASS_GEVENT_GREENLET)
        find_spawner(links, reader, greenlet);
    for (size_t at = 0; at < frames->count && !reader->chain.is_running; at++) {
        objects->failed = false;
        if (frames->items[at].role == ROLE_GREEN_JOIN)
            vec_push(&reader->links,
                     (TaskLink){LINK_AWAITED, 0,
                                local_read(&links->joined, objects, &frames->items[at], "self"),
                                0});
    }
    if (frames->count && !reader->chain.is_running && vec_last(frames)->role == ROLE_NONE)
        find_wait(links, reader, greenlet, source);
    objects->failed = false; /* stale words lead nowhere */
}

void gevent_links_forget(GeventLinks *links)
{
    map_clear(&links->objects);
    map_clear(&links->wakes);
}

void gevent_links_done(GeventLinks *links)
{
    map_done(&links->objects);
    map_done(&links->wakes);
    vec_done(&links->items);
}
