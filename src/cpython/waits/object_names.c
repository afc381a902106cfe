#include "cpython/waits/object_names.h"

#include <inttypes.h>

#include "base/secrets.h"
#include "cpython/repr.h"
#include "cpython/strings.h"
#include "cpython/variables.h"
#include "model/census.h"
#include "model/origin.h"

enum {
    FRAMES_TRIED = 4,
    PATH_STEPS = 5,
    NAME_COUNT_LIMIT = 1024, /* of one code object */
    ITEM_LIMIT = 16384,      /* compared in one container */
    ITEMS_FOLLOWED = 32,     /* of those, looked into */
    VISIT_LIMIT = 128,       /* objects looked into, for one frame and kind of root */
    BASES_TRIED = 4,
    WORD_LIMIT = 40, /* characters in a name */
    KEY_LIMIT = 24,  /* a longer key is more likely a token than a name */
};

typedef enum { STEP_GLOBAL, STEP_LOCAL, STEP_ATTRIBUTE, STEP_SLOT, STEP_KEY, STEP_INDEX } StepKind;

typedef struct {
    Address object, slot;
    uint64_t key; /* a str, a slot's C string, a dict's key, or an index */
    uint32_t parent, depth;
    StepKind kind;
} Step;

typedef struct {
    Objects *objects;
    Address wanted;
    VEC(Step) steps; /* a queue; once `is_found`, the last is the wanted object */
    SET(Address) names, seen;
    DictEntries entries;
    Attributes attributes;
    Variables variables;
    bool is_found;
} Search;

bool frame_mentions(Objects *objects, const LiveFrame *frame, const char *name)
{
    Addresses names = {0};
    code_read_names(objects, frame->code, NAME_COUNT_LIMIT, &names);
    bool found = false;
    for (size_t at = 0; at < names.count && !found; at++)
        found = string_equals(objects->layout, &objects->memory, names.items[at], name);
    vec_done(&names);
    return found;
}

static void offer(Search *search, Step step, bool may_follow)
{
    if (search->is_found || !step.object)
        return;
    search->is_found = step.object == search->wanted;
    step.depth = step.parent == NO_INDEX ? 1 : search->steps.items[step.parent].depth + 1;
    if (search->is_found ||
        (may_follow && step.depth < PATH_STEPS && map_add(&search->seen, step.object)))
        vec_push(&search->steps, step);
}

/* Names are interned, so their addresses are compared. */
static void offer_entries(Search *search, uint32_t parent, StepKind kind)
{
    for (size_t at = 0; at < MIN(search->entries.count, ITEM_LIMIT); at++) {
        const DictEntry *entry = &search->entries.items[at];
        bool may_follow =
            kind == STEP_KEY ? at < ITEMS_FOLLOWED : map_find(&search->names, entry->key) != NULL;
        offer(search, (Step){entry->value, entry->slot, entry->key, parent, 0, kind}, may_follow);
    }
}

static void offer_items(Search *search, uint32_t parent, Address sequence)
{
    size_t count;
    Address items = sequence_items(search->objects, sequence, ITEM_LIMIT, &count);
    for (size_t at = 0; at < count && !search->is_found && !search->objects->failed; at++) {
        Address slot = items + at * sizeof(Address);
        offer(search,
              (Step){object_word(search->objects, slot, 0), slot, at, parent, 0, STEP_INDEX},
              at < ITEMS_FOLLOWED);
    }
}

static void offer_attributes(Search *search, uint32_t parent, Address object)
{
    attributes_read(search->objects, object, NAME_COUNT_LIMIT, &search->attributes);
    for (size_t at = 0; at < search->attributes.count; at++) {
        const Attribute *one = &search->attributes.items[at];
        offer(
            search,
            (Step){one->value, 0, one->name, parent, 0, one->is_slot ? STEP_SLOT : STEP_ATTRIBUTE},
            one->is_slot || map_find(&search->names, one->name));
    }
}

static void offer_class_attributes(Search *search, uint32_t parent, Address class)
{
    Objects *objects = search->objects;
    const Layout *layout = objects->layout;
    for (int bases = 0; bases < BASES_TRIED && type_read(objects, class).flags & FLAG_HEAP_TYPE;
         bases++) {
        dict_read_first(objects, object_word(objects, class, layout->type.dict), NAME_COUNT_LIMIT,
                        &search->entries);
        offer_entries(search, parent, STEP_ATTRIBUTE);
        class = object_word(objects, class, layout->type.base);
    }
}

static void look_into(Search *search, uint32_t index)
{
    Objects *objects = search->objects;
    Address object = search->steps.items[index].object;
    objects->failed = false;
    Type type = object_type(objects, object);
    if (type.kind == KIND_LIST || type.kind == KIND_TUPLE) {
        offer_items(search, index, object);
    } else if (type.kind == KIND_DICT) {
        dict_read_first(objects, object, ITEM_LIMIT, &search->entries);
        offer_entries(search, index, STEP_KEY);
    } else if (type.kind == KIND_CLASS) {
        offer_class_attributes(search, index, object);
    } else if (type.kind == KIND_OTHER || type.kind == KIND_MODULE) {
        offer_attributes(search, index, object);
        offer_class_attributes(search, index, type.address);
    }
}

typedef enum {
    FROM_MENTIONED_GLOBALS,
    THROUGH_LOCALS,  /* but not a local itself, whose name says least */
    FROM_ANY_GLOBAL, /* itself */
    AS_LOCAL,
} Roots;

static void search_frame(Search *search, const LiveFrame *frame, Roots roots)
{
    Objects *objects = search->objects;
    bool is_local = roots == THROUGH_LOCALS || roots == AS_LOCAL;
    search->steps.count = 0;
    map_clear(&search->seen);
    objects->failed = false;
    if (is_local) {
        frame_read_variables(objects, frame->address, &search->variables);
        for (size_t at = 0; at < search->variables.count; at++) {
            const Variable *one = &search->variables.items[at];
            if (roots == AS_LOCAL || one->value != search->wanted)
                offer(search, (Step){one->value, 0, one->name, NO_INDEX, 0, STEP_LOCAL},
                      roots == THROUGH_LOCALS);
        }
    } else {
        dict_read_first(objects, frame_globals(objects, frame->address), ITEM_LIMIT,
                        &search->entries);
        for (size_t at = 0; at < search->entries.count; at++) {
            const DictEntry *one = &search->entries.items[at];
            if (roots == FROM_ANY_GLOBAL || map_find(&search->names, one->key))
                offer(search, (Step){one->value, one->slot, one->key, NO_INDEX, 0, STEP_GLOBAL},
                      roots == FROM_MENTIONED_GLOBALS);
        }
    }
    for (uint32_t at = 0; at < MIN(search->steps.count, VISIT_LIMIT) && !search->is_found; at++)
        look_into(search, at);
}

/* Names go into recordings, so a key is shown only if it is short and its dict seems harmless. */
static void add_key(Buffer *out, Objects *objects, Address key)
{
    Buffer text = {0};
    Kind kind = object_kind(objects, key);
    const char *path = buffer_text(out);
    if ((kind == KIND_STR || kind == KIND_INT) && !strcasestr(path, "session") &&
        !strcasestr(path, "token") && !secret_is_named(path, out->count))
        repr_add(objects, key, &REPR_SHORT, false, &text);
    buffer_format(out, "[%s]", text.count && text.count <= KEY_LIMIT ? buffer_text(&text) : "...");
    vec_done(&text);
}

static void add_word(Buffer *out, Objects *objects, Address string)
{
    if (!string_read(objects->layout, &objects->memory, string, WORD_LIMIT, out))
        buffer_add_text(out, "?");
}

/* In a library's frame `self` and a bare global would say nothing, so they get their class and
 * module. */
static void add_root(Buffer *out, Objects *objects, const LiveFrame *frame, const Step *root,
                     bool is_library)
{
    if (is_library && root->kind == STEP_LOCAL &&
        string_equals(objects->layout, &objects->memory, root->key, "self")) {
        object_add_type_name(objects, root->object, out);
        return;
    }
    if (is_library && root->kind == STEP_GLOBAL) {
        Address globals = frame_globals(objects, frame->address);
        add_word(out, objects, dict_get(objects, globals, "__name__"));
        buffer_add_text(out, ".");
    }
    add_word(out, objects, root->key);
}

static void add_path(Buffer *out, const Search *search, const LiveFrame *frame, bool is_library)
{
    const Step *path[PATH_STEPS];
    const Step *step = vec_last(&search->steps);
    uint32_t count = step->depth;
    for (uint32_t at = count; at--; step = at ? &search->steps.items[step->parent] : NULL)
        path[at] = step;
    Buffer name = {0};
    for (uint32_t at = 0; at < count; at++) {
        if (at == 0) {
            add_root(&name, search->objects, frame, path[at], is_library);
        } else if (path[at]->kind == STEP_ATTRIBUTE) {
            buffer_add_text(&name, ".");
            add_word(&name, search->objects, path[at]->key);
        } else if (path[at]->kind == STEP_SLOT) {
            buffer_add_text(&name, ".");
            c_string_read(search->objects, path[at]->key, &name);
        } else if (path[at]->kind == STEP_INDEX) {
            buffer_format(&name, "[%" PRIu64 "]", path[at]->key);
        } else {
            add_key(&name, search->objects, path[at]->key);
        }
    }
    buffer_add_text(out, buffer_text(&name));
    vec_done(&name);
}

static void learn_names(Search *search, const LiveFrame *frame)
{
    Addresses names = {0};
    code_read_names(search->objects, frame->code, NAME_COUNT_LIMIT, &names);
    map_clear(&search->names);
    for (size_t at = 0; at < names.count; at++)
        map_add(&search->names, names.items[at]);
    vec_done(&names);
}

static NameProof proof_of(const Search *search)
{
    const Step *step = vec_last(&search->steps);
    while (!step->slot && step->parent != NO_INDEX)
        step = &search->steps.items[step->parent];
    return (NameProof){step->slot, step->object};
}

NameProof object_add_name(Buffer *out, Objects *objects, const Symbols *symbols,
                          const LiveFrame *frames, size_t count, Address object)
{
    Search search = {.objects = objects, .wanted = object};
    const LiveFrame *frame = NULL;
    /* A caller in the user's code may have a better name than the parameter that it passed. */
    for (size_t back = 1; back <= MIN(count, FRAMES_TRIED) && !search.is_found; back++) {
        frame = &frames[count - back];
        if (back > 1 && origin_of(symbols, frame->function) != ORIGIN_USER)
            continue;
        learn_names(&search, frame);
        for (Roots roots = 0; roots < AS_LOCAL && !search.is_found; roots++)
            search_frame(&search, frame, roots);
    }
    for (size_t back = 1; back <= MIN(count, FRAMES_TRIED) && !search.is_found; back++) {
        frame = &frames[count - back];
        search_frame(&search, frame, AS_LOCAL);
    }
    NameProof proof = search.is_found ? proof_of(&search) : (NameProof){0};
    if (search.is_found) {
        add_path(out, &search, frame, origin_of(symbols, frame->function) != ORIGIN_USER);
    } else {
        buffer_add_text(out, "<");
        object_add_type_name(objects, object, out);
        buffer_format(out, " at 0x%" PRIx64 ">", object);
    }
    objects->failed = false;
    vec_done(&search.steps);
    map_done(&search.names);
    map_done(&search.seen);
    vec_done(&search.entries);
    vec_done(&search.attributes);
    vec_done(&search.variables);
    return proof;
}
