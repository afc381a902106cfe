#include "cpython/coroutines.h"

#include "cpython/opcodes.h"
#include "cpython/strings.h"
#include "cpython/variables.h"

enum {
    UNIT_BYTES = 2,
    RESUME_AFTER_YIELD_FROM = 2, /* RESUME's argument; after an await it is 3 */
    LARGEST_STACK_SLOTS = 1 << 20,
    COPY_BYTES = 512,
    WRAPPER_LIMIT = 4,
};

typedef enum { LINK_CREATED, LINK_SUSPENDED, LINK_RUNNING, LINK_FINISHED } LinkState;

/* A generator's frame. */
typedef struct {
    Address address;
    const char *header; /* within `bytes` */
    int state;
    char bytes[COPY_BYTES];
} Link;

static int signed_byte(const char *bytes, Offset offset)
{
    uint8_t byte = (uint8_t)bytes[offset];
    return byte > INT8_MAX ? byte - 256 : byte;
}

/* False when the generator has no frame any more. */
static bool copy_link(Objects *objects, Address generator, Witnesses *witnesses, Link *link)
{
    const Layout *layout = objects->layout;
    bool is_embedded = layout->generator.state != ABSENT;
    Address frame = generator + (Address)layout->generator.frame;
    Address start = is_embedded ? generator : witness_word(witnesses, objects, frame);
    Offset header = is_embedded ? layout->generator.frame : 0;
    Offset state = is_embedded ? layout->generator.state : layout->frame.state;
    if (!start ||
        !object_copy(objects, start, link->bytes, (size_t)header + (size_t)layout->frame.locals))
        return false;
    link->address = start + (Address)header;
    link->header = link->bytes + header;
    link->state = signed_byte(link->bytes, state);
    if (is_embedded)
        witness_field(witnesses, start, link->bytes, state, 1);
    witness_field(witnesses, link->address, link->header, layout->frame.code, sizeof(Address));
    if (!is_embedded)
        witness_field(witnesses, start, link->bytes, state, 1);
    return true;
}

static LinkState state_of(const Layout *layout, const Link *link)
{
    if (link->state >= layout->generator.running)
        return link->state == layout->generator.running ? LINK_RUNNING : LINK_FINISHED;
    if (layout->code.bytecode_object != ABSENT)
        return load_i32(link->header, (size_t)layout->frame.instruction) < 0 ? LINK_CREATED
                                                                             : LINK_SUSPENDED;
    return link->state == layout->generator.created ? LINK_CREATED : LINK_SUSPENDED;
}

/* Whether a suspended plain generator is in a `yield from`. Before 3.13 only the instruction that
 * comes next tells. */
static bool is_delegating(Objects *objects, const Link *link)
{
    const Layout *layout = objects->layout;
    if (layout->generator.yielded != ABSENT)
        return link->state != layout->generator.yielded;
    uint8_t next[UNIT_BYTES];
    if (layout->code.bytecode_object == ABSENT) {
        Address last = load_u64(link->header, (size_t)layout->frame.instruction);
        object_copy(objects, last + UNIT_BYTES, next, sizeof next);
        return next[1] >= RESUME_AFTER_YIELD_FROM;
    }
    Address code = load_u64(link->header, (size_t)layout->frame.code);
    Address bytes = object_word(objects, code, layout->code.bytecode_object);
    Address last = (Address)load_i32(link->header, (size_t)layout->frame.instruction);
    last *= layout->minor == 9 ? 1 : UNIT_BYTES;
    object_copy(objects, bytes + (Address)layout->sequence.bytes + last + UNIT_BYTES, next,
                sizeof next);
    const char *name = opcode_name(layout->minor, next[0]);
    return name && strcmp(name, "YIELD_FROM") == 0;
}

static Address read_delegate(Objects *objects, const Link *link, Witnesses *witnesses)
{
    const Layout *layout = objects->layout;
    Address bottom = layout->frame.value_stack == ABSENT
                         ? link->address + (Address)layout->frame.locals
                         : load_u64(link->header, (size_t)layout->frame.value_stack);
    size_t stack_top = (size_t)layout->frame.stack_top;
    Address top = layout->frame.stack_top_is_pointer
                      ? load_u64(link->header, stack_top)
                      : bottom + (Address)load_i32(link->header, stack_top) * sizeof(Address);
    Address slot = top - (Address)layout->generator.delegate_depth * sizeof(Address);
    if (slot - bottom >= LARGEST_STACK_SLOTS * sizeof(Address)) {
        objects->failed = true;
        return 0;
    }
    return untagged(witness_word(witnesses, objects, slot));
}

/* Adds the generator's frame, and returns what it awaits, or 0. */
static Address add_link(Objects *objects, CodeCache *codes, Address generator, Witnesses *witnesses,
                        Chain *chain)
{
    const Layout *layout = objects->layout;
    Link link;
    bool is_outermost = chain->frames.count == 0;
    LinkState state =
        copy_link(objects, generator, witnesses, &link) ? state_of(layout, &link) : LINK_FINISHED;
    if (state == LINK_FINISHED && is_outermost) {
        chain->is_running = true; /* the task's last step is about to mark it as done */
        return 0;
    }
    LiveFrame frame;
    if ((!is_outermost && state != LINK_SUSPENDED) ||
        !code_cache_decode(codes, &objects->memory, link.address, link.header, &frame)) {
        objects->failed = true;
        return 0;
    }
    vec_push(&chain->frames, frame);
    chain->flaws |= frame.flaws;
    chain->is_running = state == LINK_RUNNING;
    if (state == LINK_RUNNING)
        return 0;
    witness_field(witnesses, link.address, link.header, layout->frame.instruction, sizeof(int32_t));
    bool awaits = frame.code_flags & CODE_COROUTINE ||
                  (frame.code_flags & CODE_ASYNC_GENERATOR && !is_outermost);
    if (state != LINK_SUSPENDED || !(awaits || is_delegating(objects, &link)))
        return 0;
    return read_delegate(objects, &link, witnesses);
}

/* The fields of Cython's coroutine, counted from its name. What comes before that varies. */
enum { CYTHON_QUALIFIED_NAME = 1, CYTHON_CODE = 3, CYTHON_STATE = 5, CYTHON_FIELDS = 20 };
enum { CYTHON_FIRST_NAME = 5 }; /* after its body, closure, exception state and class */

/* Whether the word, which may be anything, is an object of some kind. */
static Kind kind_of_word(Objects *objects, Address word)
{
    Kind kind = object_kind(objects, word);
    objects->failed = false;
    return kind;
}

static StringId intern_text(Objects *objects, Symbols *symbols, Address string)
{
    Buffer text = {0};
    string_read(objects->layout, &objects->memory, string, NAME_LIMIT, &text);
    StringId id = symbols_intern_string(symbols, buffer_text(&text));
    vec_done(&text);
    return id;
}

/* As add_link(). It has no frame, and so no line. */
static Address add_cython_link(Objects *objects, Symbols *symbols, Address coroutine,
                               Witnesses *witnesses, Chain *chain)
{
    const Layout *layout = objects->layout;
    Address body = coroutine + (Address)layout->object.body;
    Address fields[CYTHON_FIELDS];
    size_t count =
        MIN((object_type(objects, coroutine).basic_size - (size_t)layout->object.body) / 8,
            CYTHON_FIELDS);
    size_t name = CYTHON_FIRST_NAME;
    if (!object_copy(objects, body, fields, count * sizeof *fields))
        return 0;
    while (name + CYTHON_STATE < count && kind_of_word(objects, fields[name]) != KIND_STR)
        name++;
    if (name + CYTHON_STATE >= count) {
        objects->failed = true;
        return 0;
    }
    /* From Cython 3.1, a C function lies between what it awaits and its name. */
    size_t awaited = name - (kind_of_word(objects, fields[name - 1]) == KIND_INVALID ? 2 : 1);
    witness_field(witnesses, body, fields, (Offset)awaited * 8, sizeof(Address));
    Address code = fields[name + CYTHON_CODE];
    Function function = {
        .name = intern_text(objects, symbols, fields[name + CYTHON_QUALIFIED_NAME]),
        .file = intern_text(objects, symbols,
                            code ? object_word(objects, code, layout->code.filename)
                                 : fields[name + CYTHON_QUALIFIED_NAME + 1]),
    };
    FunctionId id = symbols_intern_function(symbols, function);
    vec_push(&chain->frames,
             (LiveFrame){.function = id, .frame = symbols_intern_line(symbols, id, NO_LINE)});
    chain->is_running = chain->frames.count == 1 && (uint8_t)(fields[name + CYTHON_STATE] >> 32);
    return chain->is_running ? 0 : fields[awaited];
}

static bool is_wrapper(const Type *type)
{
    return type->kind == KIND_WRAPPER || type->library_class == CLASS_CYTHON_WRAPPER;
}

void chain_read(Objects *objects, CodeCache *codes, Address coroutine, Witnesses *witnesses,
                Chain *chain)
{
    chain->frames.count = 0;
    chain->is_running = false;
    chain->flaws = 0;
    Address awaited = coroutine;
    Address landmark = 0; /* moves on at each power of two, so that a cycle soon meets it */
    for (size_t steps = 1; awaited && !objects->failed; steps++) {
        if (awaited == landmark || steps > CHAIN_WALK_LIMIT) {
            objects->failed = true;
            return;
        }
        landmark = steps & (steps - 1) ? landmark : awaited;
        Type type = object_type(objects, awaited);
        if (type.kind == KIND_GENERATOR) {
            awaited = add_link(objects, codes, awaited, witnesses, chain);
        } else if (is_wrapper(&type)) {
            awaited =
                witness_word(witnesses, objects, awaited + (Address)objects->layout->object.body);
        } else if (type.library_class == CLASS_CYTHON_COROUTINE) {
            awaited =
                add_cython_link(objects, code_cache_symbols(codes), awaited, witnesses, chain);
        } else {
            /* Any other awaitable but a future's may hide more coroutines. */
            if (type.library_class != CLASS_FUTURE_ITERATOR && type.kind == KIND_OTHER)
                vec_push(&chain->frames,
                         (LiveFrame){.frame = symbols_intern_marker(code_cache_symbols(codes),
                                                                    FRAME_NATIVE, NULL)});
            awaited = 0;
        }
    }
}

Address awaitable_generator(Objects *objects, Address awaitable)
{
    for (int depth = 0; awaitable && depth < WRAPPER_LIMIT; depth++) {
        Kind kind = object_kind(objects, awaitable);
        if (kind != KIND_WRAPPER)
            return kind == KIND_GENERATOR ? awaitable : 0;
        awaitable = object_word(objects, awaitable, objects->layout->object.body);
    }
    return 0;
}

Address generator_code(Objects *objects, Address generator)
{
    const Layout *layout = objects->layout;
    Type type = object_type(objects, generator);
    if (type.kind != KIND_GENERATOR)
        return type.address;
    Address frame = layout->generator.state == ABSENT
                        ? object_word(objects, generator, layout->generator.frame)
                        : generator + (Address)layout->generator.frame;
    return frame ? frame_code(objects, frame) : 0;
}
