#include "cpython/runtimes/renames.h"

#include <fnmatch.h>

#include "cpython/opcodes.h"
#include "cpython/strings.h"
#include "cpython/variables.h"

enum {
    NAMES_LIMIT = 512,
    UNIT_LIMIT = 1 << 15,
    MEMBER_LIMIT = 4096, /* of a module or a class */
    KNOWN_LIMIT = 1 << 14,
    NO_VARIABLE = 256, /* or a later one */
};

typedef enum { USE_OTHER, USE_RENAMES, USE_MAKES, USE_CURRENT } Use;

/* A code object's co_names. */
typedef struct {
    Address strings[NAMES_LIMIT];
    uint8_t uses[NAMES_LIMIT];
    size_t count;
    bool renames, has_current;
} Names;

static Use use_of(Objects *objects, Address string)
{
    static const struct {
        const char *name;
        Use use;
    } USES[] = {{"set_name", USE_RENAMES},
                {"current_task", USE_CURRENT},
                {"create_task", USE_MAKES},
                {"ensure_future", USE_MAKES},
                {"Task", USE_MAKES}};
    uint64_t length = object_word(objects, string, objects->layout->string.length);
    for (size_t at = 0; at < COUNT_OF(USES); at++)
        if (length == strlen(USES[at].name) &&
            string_equals(objects->layout, &objects->memory, string, USES[at].name))
            return USES[at].use;
    return USE_OTHER;
}

static void read_names(Objects *objects, Address code, Names *names)
{
    Addresses strings = {0};
    code_read_names(objects, code, NAMES_LIMIT, &strings);
    names->count = strings.count;
    names->renames = names->has_current = false;
    for (size_t at = 0; at < names->count; at++) {
        names->strings[at] = strings.items[at];
        names->uses[at] = (uint8_t)use_of(objects, names->strings[at]);
        names->renames |= names->uses[at] == USE_RENAMES;
        names->has_current |= names->uses[at] == USE_CURRENT;
    }
    vec_done(&strings);
}

/* A function of this module or class that renames the current task counts as set_name() does. Names
 * are interned, so their addresses can be compared. */
static void find_helpers(Objects *objects, Address dict, Names *names)
{
    DictEntries members = {0};
    if (object_kind(objects, dict) == KIND_DICT)
        dict_read_first(objects, dict, MEMBER_LIMIT, &members);
    for (size_t member = 0; member < members.count; member++) {
        DictEntry entry = members.items[member];
        for (size_t at = 0; at < names->count; at++) {
            if (names->strings[at] != entry.key ||
                object_kind(objects, entry.value) != KIND_FUNCTION)
                continue;
            Names inner;
            read_names(objects, object_word(objects, entry.value, objects->layout->callable.code),
                       &inner);
            if (inner.renames && inner.has_current) {
                names->uses[at] = USE_RENAMES;
                names->renames = names->has_current = true;
            }
        }
    }
    vec_done(&members);
}

static bool read_bytecode(const InstructionSet *set, Objects *objects, Address code, Buffer *bytes)
{
    const Layout *layout = objects->layout;
    bool is_inline = layout->code.bytecode_object == ABSENT;
    Address owner = is_inline ? code : object_word(objects, code, layout->code.bytecode_object);
    uint64_t size = object_word(objects, owner, layout->sequence.size);
    size_t count = MIN(is_inline ? size : size / 2, UNIT_LIMIT);
    Offset start = is_inline ? layout->code.bytecode : layout->sequence.bytes;
    char header[LAYOUT_COPY_BYTES];
    vec_extend(bytes, 2 * count);
    if (!count || !object_copy(objects, owner, header, (size_t)start) ||
        !object_copy(objects, owner + (Address)start, bytes->items, bytes->count))
        return false;
    CodeUnit *units = alloc_zeroed(count, sizeof *units);
    bool ok = instructions_classify(set, &objects->memory, header, bytes, units);
    free(units);
    return ok;
}

static bool is_like(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, 0) == 0;
}

/* The position in co_names of what the instruction loads, or SIZE_MAX. */
static size_t loaded_name(int minor, const char *name, size_t argument)
{
    if (is_like(name, "LOAD_ATTR*"))
        return argument >> (minor >= 12);
    if (is_like(name, "LOAD_GLOBAL*"))
        return argument >> (minor >= 11);
    return is_like(name, "LOAD_METHOD*") ? argument : SIZE_MAX;
}

/* Where the instruction that ends at `next` may jump to, if that can be backwards; else `next`. */
static size_t jump_target(int minor, const char *name, size_t argument, size_t next)
{
    if (minor <= 10 && (is_like(name, "JUMP_ABSOLUTE") || is_like(name, "POP_JUMP_IF_*")))
        return minor == 9 ? argument / 2 : argument;
    bool is_backward = is_like(name, "*JUMP_BACKWARD*") && !is_like(name, "*NO_INTERRUPT");
    return is_backward ? next - MIN(next, argument) : next;
}

/* Notes which variables the instruction that ends at `next` stores. Returns the one that it leaves
 * on top of the stack, or NO_VARIABLE. */
static size_t follow_variables(const char *name, size_t argument, size_t next, size_t *after_store)
{
    /* From 3.13 such a pair has both arguments. Before, its second half stands after it. */
    bool is_pair = is_like(name, "*_FAST*_FAST*") && !strstr(name, "__");
    size_t first = MIN(is_pair ? argument >> 4 : argument, NO_VARIABLE);
    size_t last = is_pair ? argument & 15 : first;
    if (is_like(name, "STORE_FAST*"))
        after_store[first] = next;
    if (is_like(name, "STORE_FAST_STORE_FAST"))
        after_store[last] = next;
    return is_like(name, is_pair ? "*_LOAD_FAST*" : "LOAD_FAST*") ? last : NO_VARIABLE;
}

/* Another task is renamed only by a loop that keeps it in one variable throughout. */
static Renaming scan(int minor, const Buffer *bytecode, const Names *names)
{
    const uint8_t *bytes = (const uint8_t *)bytecode->items;
    size_t counts[USE_CURRENT + 1] = {0};
    size_t after_store[NO_VARIABLE + 1] = {0};
    size_t after_rename = 0;
    size_t on_top = NO_VARIABLE;
    size_t renamed = NO_VARIABLE;
    bool repeats = false;
    bool ends_await = false; /* the way out of an await's handler is backwards too */
    for (size_t unit = 0, argument = 0; unit < bytecode->count / 2;) {
        uint8_t opcode = bytes[2 * unit];
        const char *name = opcode_name(minor, opcode);
        argument = (argument << 8 | bytes[2 * unit + 1]) & UINT32_MAX;
        unit += 1 + opcode_cache_units(minor, opcode);
        if (!name || is_like(name, "EXTENDED_ARG*"))
            continue;
        size_t loaded = loaded_name(minor, name, argument);
        Use use = loaded < names->count ? names->uses[loaded] : USE_OTHER;
        counts[use]++;
        if (use == USE_RENAMES) {
            after_rename = unit;
            renamed = on_top;
        }
        on_top = follow_variables(name, argument, unit, after_store);
        size_t target = ends_await ? unit : jump_target(minor, name, argument, unit);
        repeats |=
            after_rename > target &&
            (names->has_current || (renamed != NO_VARIABLE && after_store[renamed] <= target));
        ends_await = is_like(name, "CLEANUP_THROW");
        argument = 0;
    }
    /* Each task may have its first name from set_name(). */
    repeats |= names->has_current && counts[USE_RENAMES] > counts[USE_MAKES] + 1;
    return !repeats ? RENAMES_NONE : names->has_current ? RENAMES_ITSELF : RENAMES_OTHERS;
}

static Renaming read_renaming(Renames *renames, Objects *objects, const LiveFrame *frame)
{
    const Layout *layout = objects->layout;
    Names names;
    read_names(objects, frame->code, &names);
    find_helpers(objects, frame_globals(objects, frame->address), &names);
    Address self = frame_variable(objects, frame->address, "self");
    if (self)
        find_helpers(objects,
                     object_word(objects, object_type(objects, self).address, layout->type.dict),
                     &names);
    if (!renames->instructions.layout && names.renames)
        instruction_set_init(&renames->instructions, layout);
    Buffer bytecode = {0};
    Renaming renaming =
        names.renames && read_bytecode(&renames->instructions, objects, frame->code, &bytecode)
            ? scan(layout->minor, &bytecode, &names)
            : RENAMES_NONE;
    vec_done(&bytecode);
    return renaming;
}

Renaming renaming_of(Renames *renames, Objects *objects, const LiveFrame *frame)
{
    Address *plain = &renames->plain[frame->code / 16 % RECENT_PLAIN_CODES];
    if (*plain == frame->code)
        return RENAMES_NONE;
    CodeKey key = {frame->code, frame->function};
    const Renaming *known = map_find(&renames->known, key);
    if (known && *known == RENAMES_NONE)
        *plain = frame->code;
    if (known || !frame->address)
        return known ? *known : RENAMES_NONE;
    bool had_failed = objects->failed;
    objects->failed = false;
    Renaming renaming = read_renaming(renames, objects, frame);
    if (renames->known.count == KNOWN_LIMIT)
        map_clear(&renames->known);
    if (!objects->failed)
        *map_slot(&renames->known, key) = renaming;
    objects->failed = had_failed;
    return renaming;
}

void renames_begin_census(Renames *renames)
{
    memset(renames->plain, 0, sizeof renames->plain);
}

void renames_done(Renames *renames)
{
    map_done(&renames->known);
}
