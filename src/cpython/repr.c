#include "cpython/repr.h"

#include <inttypes.h>

#include "base/secrets.h"
#include "base/text.h"
#include "cpython/literals.h"
#include "cpython/strings.h"

enum { DEPTH_LIMIT = 8, ITEM_LIMIT = 32, NAME_CHARACTERS = 128, BASES_TRIED = 4 };

#define LARGEST_COUNT ((uint64_t)1 << 40) /* anything larger is garbage */

const ReprLimits REPR_SHORT = {
    .depth = 1, .items = 4, .characters = 40, .bytes = 60, .masks = true};
const ReprLimits REPR_FULL = {
    .depth = 3, .items = 16, .characters = 200, .bytes = 400, .masks = true};

/* A container whose text has been opened. */
typedef struct {
    Address object;
    /* A dict's keys and values alternate. An item has a name if it is an instance's. */
    Attribute items[2 * ITEM_LIMIT];
    size_t count, next;
    uint64_t length; /* of the whole, as len() gives it; 0 for an instance */
    bool is_cut, is_dict, is_pair;
    const char *closing;
    bool has_type_name; /* its text began with "Name(" */
} Container;

typedef struct {
    Objects *objects;
    const ReprLimits *limits;
    Buffer *out;
    size_t start; /* of the text in `out` */
    Container open[DEPTH_LIMIT + 1];
    size_t depth;
    Buffer name;
    DictEntries entries;
    Attributes attributes;
    Addresses members;
} Writer;

static const char *type_name(Writer *writer, Address object)
{
    writer->name.count = 0;
    object_add_type_name(writer->objects, object, &writer->name);
    return buffer_text(&writer->name);
}

static void add_str(Writer *writer, Address string)
{
    Objects *objects = writer->objects;
    writer->name.count = 0;
    objects->failed |=
        object_kind(objects, string) != KIND_STR ||
        !string_read(objects->layout, &objects->memory, string, NAME_CHARACTERS, &writer->name);
    text_add_printable(writer->out, buffer_text(&writer->name), "");
}

static void add_opaque(Writer *writer, Address object)
{
    buffer_add_text(writer->out, "<");
    text_add_printable(writer->out, type_name(writer, object), "");
    buffer_format(writer->out, " at 0x%" PRIx64 ">", object);
}

static void add_item(Container *container, Address value)
{
    container->items[container->count++] = (Attribute){.value = value};
}

static void list_sequence(Writer *writer, Container *container, Address sequence, size_t limit)
{
    size_t length;
    Address first = sequence_items(writer->objects, sequence, SIZE_MAX, &length);
    container->length = length;
    for (size_t at = 0; at < MIN(length, limit); at++)
        add_item(container, object_word(writer->objects, first + at * sizeof(Address), 0));
    container->is_pair = length == 2;
}

/* Of a named tuple. */
static void name_fields(Writer *writer, Container *container)
{
    Objects *objects = writer->objects;
    const Layout *layout = objects->layout;
    Address class = object_type(objects, container->object).address;
    Address fields = 0;
    for (int bases = 0;
         bases < BASES_TRIED && !fields && type_read(objects, class).flags & FLAG_HEAP_TYPE;
         bases++) {
        fields = dict_get(objects, object_word(objects, class, layout->type.dict), "_fields");
        class = object_word(objects, class, layout->type.base);
    }
    if (!fields || object_kind(objects, fields) != KIND_TUPLE)
        return;
    size_t count;
    Address first = sequence_items(objects, fields, SIZE_MAX, &count);
    for (size_t at = 0; count == container->length && at < container->count; at++)
        container->items[at].name = object_word(objects, first + at * sizeof(Address), 0);
}

static void list_dict(Writer *writer, Container *container, size_t limit)
{
    Objects *objects = writer->objects;
    container->is_dict = true;
    container->length = object_word(objects, container->object, objects->layout->dict.used);
    dict_read_first(objects, container->object, limit, &writer->entries);
    for (size_t at = 0; at < writer->entries.count; at++) {
        add_item(container, writer->entries.items[at].key);
        add_item(container, writer->entries.items[at].value);
    }
}

static void list_set(Writer *writer, Container *container, size_t limit)
{
    Objects *objects = writer->objects;
    container->length = object_word(objects, container->object, objects->layout->set.used);
    writer->members.count = 0;
    set_read_first(objects, container->object, limit, &writer->members);
    for (size_t at = 0; at < writer->members.count; at++)
        add_item(container, writer->members.items[at]);
}

static void list_attributes(Writer *writer, Container *container, size_t limit)
{
    attributes_read(writer->objects, container->object, limit + 1, &writer->attributes);
    container->is_cut = writer->attributes.count > limit;
    for (size_t at = 0; at < MIN(writer->attributes.count, limit); at++)
        container->items[container->count++] = writer->attributes.items[at];
}

/* Lists the items, and returns the opening bracket. */
static const char *list_items(Writer *writer, Container *container, Kind kind, size_t limit)
{
    Objects *objects = writer->objects;
    Address object = container->object;
    container->closing = "";
    if (kind == KIND_TUPLE || kind == KIND_LIST) {
        list_sequence(writer, container, object, limit);
        if (kind == KIND_TUPLE && container->has_type_name) {
            name_fields(writer, container);
            return "";
        }
        container->closing = kind == KIND_LIST ? "]" : container->length == 1 && limit ? ",)" : ")";
        return kind == KIND_LIST ? "[" : "(";
    }
    if (kind == KIND_DICT || kind == KIND_SET) {
        (kind == KIND_DICT ? list_dict : list_set)(writer, container, limit);
        if (kind == KIND_SET && !container->length) {
            container->has_type_name = true;
            return "";
        }
        container->closing = "}";
        return "{";
    }
    if (kind == KIND_EXCEPTION)
        list_sequence(writer, container,
                      object_word(objects, object, objects->layout->object.exception_arguments),
                      limit);
    else
        list_attributes(writer, container, limit);
    return "";
}

static void open_container(Writer *writer, Address object, Kind kind)
{
    bool is_listed = writer->depth < MIN(writer->limits->depth, DEPTH_LIMIT);
    for (size_t at = 0; at < writer->depth; at++)
        is_listed &= writer->open[at].object != object;
    const char *name = type_name(writer, object);
    Container *container = &writer->open[writer->depth];
    *container = (Container){.object = object,
                             .has_type_name = kind > KIND_SET || strcmp(name, "frozenset") == 0 ||
                                              object_type(writer->objects, object).is_subclass};
    /* What an item of an item holds matters less than that the next item is seen. */
    size_t limit = MIN(writer->limits->items, ITEM_LIMIT) >> MIN(writer->depth, 2);
    const char *opening = list_items(writer, container, kind, is_listed ? MAX(limit, 2) : 0);
    writer->objects->failed |= container->length > LARGEST_COUNT;
    if (kind > KIND_EXCEPTION && !container->count) {
        add_opaque(writer, object);
        return;
    }
    if (container->has_type_name) {
        text_add_printable(writer->out, name, "");
        buffer_add_text(writer->out, "(");
    }
    buffer_add_text(writer->out, opening);
    writer->depth += !writer->objects->failed;
}

static void close_container(Writer *writer)
{
    const Container *container = &writer->open[--writer->depth];
    size_t shown = container->is_dict ? container->next / 2 : container->next;
    if (container->is_cut || container->next < container->count || shown < container->length)
        buffer_add_text(writer->out, shown ? ", ..." : "...");
    if (shown < container->length)
        buffer_format(writer->out, "(len=%" PRIu64 ")", container->length);
    buffer_format(writer->out, "%s%s", container->closing, container->has_type_name ? ")" : "");
}

/* Color.RED. False for a combination of flags that has no name. */
static bool add_enum_member(Writer *writer, Address object)
{
    Address name = attribute_get(writer->objects, object, "_name_");
    if (object_kind(writer->objects, name) != KIND_STR)
        return false;
    text_add_printable(writer->out, type_name(writer, object), "");
    buffer_add_text(writer->out, ".");
    add_str(writer, name);
    return true;
}

/* <function main>, <class Order>, <module json> */
static void add_named(Writer *writer, Address object, Kind kind)
{
    Objects *objects = writer->objects;
    const Layout *layout = objects->layout;
    if (kind == KIND_FUNCTION) {
        buffer_add_text(writer->out, "<function ");
        Address code = object_word(objects, object, layout->callable.code);
        add_str(writer, object_word(objects, code, layout->code.name));
    } else if (kind == KIND_MODULE) {
        buffer_add_text(writer->out, "<module ");
        add_str(writer, attribute_get(objects, object, "__name__"));
    } else {
        buffer_add_text(writer->out, "<class ");
        writer->name.count = 0;
        c_string_read(objects, object_word(objects, object, layout->type.name), &writer->name);
        text_add_printable(writer->out, buffer_text(&writer->name), "");
    }
    buffer_add_text(writer->out, ">");
}

static void add_by_kind(Writer *writer, Address object, Kind kind)
{
    Objects *objects = writer->objects;
    const ReprLimits *limits = writer->limits;
    Buffer *out = writer->out;
    switch (kind) {
    case KIND_NONE:
        buffer_add_text(out, "None");
        break;
    case KIND_BOOL:
        buffer_add_text(out, int_read(objects, object) ? "True" : "False");
        break;
    case KIND_INT:
        literal_add_int(objects, object, limits->characters, out);
        break;
    case KIND_FLOAT:
        literal_add_float(objects, object, out);
        break;
    case KIND_STR:
    case KIND_BYTES:
    case KIND_BYTEARRAY:
        buffer_add_text(out, kind == KIND_BYTEARRAY ? "bytearray(" : "");
        literal_add_text(objects, object, limits->characters >> MIN(writer->depth, 1),
                         limits->masks, out);
        buffer_add_text(out, kind == KIND_BYTEARRAY ? ")" : "");
        break;
    case KIND_FUNCTION:
    case KIND_MODULE:
    case KIND_ENUM_CLASS:
    case KIND_CLASS:
        add_named(writer, object, kind);
        break;
    case KIND_TUPLE:
    case KIND_LIST:
    case KIND_DICT:
    case KIND_SET:
    case KIND_EXCEPTION:
    case KIND_PYTHON_FUTURE:
    case KIND_OTHER:
        open_container(writer, object, kind);
        break;
    default:
        add_opaque(writer, object);
    }
}

static bool is_masked(const Writer *writer, Address object, Kind kind, bool is_secret)
{
    SecretObjects *secrets = writer->limits->secrets;
    /* That a password is None is worth knowing, and gives nothing away. */
    if (!writer->limits->masks || kind == KIND_NONE || kind == KIND_BOOL)
        return false;
    if (!secrets || kind == KIND_INT) /* small ints are shared by all who use them */
        return is_secret;
    bool is_sized = kind >= KIND_STR && kind <= KIND_DICT;
    if (is_secret &&
        (!is_sized || object_word(writer->objects, object, writer->objects->layout->sequence.size)))
        map_add(secrets, object); /* and so are the empty str and tuple, which do not join */
    return is_secret || map_find(secrets, object);
}

/* Adds the whole of a plain value, or the start of a container. */
static void add_value(Writer *writer, Address object, bool is_secret)
{
    Objects *objects = writer->objects;
    size_t start = writer->out->count;
    objects->failed = false;
    Type type = object_type(objects, object);
    if (is_masked(writer, object, type.kind, is_secret))
        buffer_add_text(writer->out, SECRET_MASK);
    else if (!objects->failed && (!(type.flags & FLAG_HEAP_TYPE) ||
                                  object_kind(objects, type.address) != KIND_ENUM_CLASS ||
                                  !add_enum_member(writer, object)))
        add_by_kind(writer, object, type.kind);
    if (objects->failed) {
        writer->out->count = start;
        buffer_format(writer->out, "<unreadable at 0x%" PRIx64 ">", object);
    }
}

static void add_next_item(Writer *writer, Container *container)
{
    Objects *objects = writer->objects;
    size_t at = container->next++;
    const Attribute *item = &container->items[at];
    bool follows_key = (container->is_dict || container->is_pair) && at % 2;
    buffer_add_text(writer->out, container->is_dict && at % 2 ? ": " : at ? ", " : "");
    objects->failed = false;
    bool is_secret = at && (follows_key || !container->is_dict) &&
                     literal_names_secret(objects, item[-1].value,
                                          follows_key ? secret_is_named : secret_is_option);
    if (item->name) {
        writer->name.count = 0;
        attribute_add_name(objects, item, &writer->name);
        is_secret |= secret_is_named(buffer_text(&writer->name), writer->name.count);
        text_add_printable(writer->out, buffer_text(&writer->name), "");
        buffer_add_text(writer->out, "=");
    }
    /* A name that cannot be read may be a secret's. */
    add_value(writer, item->value, is_secret || objects->failed);
}

void repr_add(Objects *objects, Address object, const ReprLimits *limits, bool is_secret,
              Buffer *out)
{
    bool had_failed = objects->failed;
    Writer writer = {.objects = objects, .limits = limits, .out = out, .start = out->count};
    add_value(&writer, object, is_secret);
    while (writer.depth) {
        Container *container = &writer.open[writer.depth - 1];
        bool owes_value = container->is_dict && container->next % 2;
        if (container->next < container->count &&
            (owes_value || out->count - writer.start < limits->bytes))
            add_next_item(&writer, container);
        else
            close_container(&writer);
    }
    vec_done(&writer.name);
    vec_done(&writer.entries);
    vec_done(&writer.attributes);
    vec_done(&writer.members);
    objects->failed = had_failed;
}
