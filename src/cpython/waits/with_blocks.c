#include "cpython/waits/with_blocks.h"

#include "base/cursor.h"
#include "cpython/opcodes.h"
#include "cpython/strings.h"
#include "cpython/variables.h"

enum {
    UNIT_BYTES = 2,
    TABLE_LIMIT_BYTES = 1 << 20,
    NESTING_LIMIT = 128, /* handlers, of which a block has up to three */
    BLOCK_STACK_ENTRIES = 20,
    DESCRIPTOR_NAME = 8, /* after the descriptor's type */
};

typedef struct {
    Address slots[STACK_SLOT_LIMIT + 1]; /* the last is always 0 */
    uint32_t count;
} ValueStack;

static uint32_t int_at(Objects *objects, Address base, Offset offset)
{
    uint32_t value;
    object_copy(objects, base + (Address)offset, &value, sizeof value);
    return value;
}

static void read_stack(Objects *objects, const LiveFrame *frame, ValueStack *stack)
{
    const Layout *layout = objects->layout;
    Address bottom = frame_value_stack(objects, frame->address);
    *stack = (ValueStack){
        .count = MIN(int_at(objects, frame->code, layout->code.stack_size), STACK_SLOT_LIMIT)};
    if (stack->count)
        object_copy(objects, bottom, stack->slots, stack->count * sizeof(Address));
    for (uint32_t at = 0; at < stack->count; at++)
        stack->slots[at] = untagged(stack->slots[at]);
}

static Address bound_self(Objects *objects, Address method)
{
    Kind kind = object_kind(objects, method);
    const Layout *layout = objects->layout;
    return kind == KIND_BUILTIN  ? object_word(objects, method, layout->callable.builtin_self)
           : kind == KIND_METHOD ? object_word(objects, method, layout->callable.method_self)
                                 : 0;
}

/* From 3.14 a block has two slots: a function and its `self`, or a bound method and nothing. */
static void add_block(Objects *objects, const ValueStack *stack, uint32_t depth, uint32_t unit,
                      WithBlocks *blocks)
{
    uint32_t own_slots = objects->layout->minor >= 14 ? 2 : 1;
    if (depth < own_slots || depth > stack->count || blocks->count == WITH_LIMIT)
        return;
    Address manager = own_slots == 2 ? stack->slots[depth - 1] : 0;
    if (!manager)
        manager = bound_self(objects, stack->slots[depth - own_slots]);
    blocks->items[blocks->count++] = (WithBlock){manager, unit, depth};
}

static bool opcode_is(const Objects *objects, uint8_t opcode, const char *wanted)
{
    const char *name = opcode_name(objects->layout->minor, opcode);
    return name && strcmp(name, wanted) == 0;
}

/* Six bits a byte, the highest first. */
static uint32_t take_varint(Cursor *cursor)
{
    uint32_t value = 0;
    uint8_t byte;
    do {
        byte = cursor_u8(cursor);
        value = value << 6 | (byte & 63U);
    } while (byte & 64);
    return value;
}

bool exception_table_find(const void *table, size_t size_bytes, uint32_t unit, Handler *handler)
{
    for (Cursor cursor = cursor_over(table, size_bytes); cursor.left && !cursor.failed;) {
        uint32_t start = take_varint(&cursor);
        uint32_t length = take_varint(&cursor);
        handler->target = take_varint(&cursor);
        handler->depth = take_varint(&cursor) >> 1;
        if (unit >= start && unit - start < length)
            return !cursor.failed;
    }
    return false;
}

/* The code of each handler is itself covered by the next one out. */
static void read_from_table(Objects *objects, const LiveFrame *frame, WithBlocks *blocks)
{
    const Layout *layout = objects->layout;
    Buffer table = {0};
    ValueStack stack = {0};
    if (!bytes_read(layout, &objects->memory,
                    object_word(objects, frame->code, layout->code.exception_table),
                    TABLE_LIMIT_BYTES, &table))
        table.count = 0;
    Handler handler = {.target = (uint32_t)frame->unit};
    for (int steps = 0; steps < NESTING_LIMIT &&
                        exception_table_find(table.items, table.count, handler.target, &handler);
         steps++) {
        uint32_t second = handler.target + 1;
        uint8_t opcode;
        object_copy(objects,
                    frame->code + (Address)layout->code.bytecode + (Address)second * UNIT_BYTES,
                    &opcode, 1);
        if (!opcode_is(objects, opcode, "WITH_EXCEPT_START"))
            continue;
        if (!stack.count)
            read_stack(objects, frame, &stack);
        add_block(objects, &stack, handler.depth, second, blocks);
    }
    vec_done(&table);
}

/* The instruction that set up the block with this handler; UINT32_MAX if it was not a `with`. */
static uint32_t find_setup(const Objects *objects, const Buffer *bytecode, uint32_t handler)
{
    const uint8_t *bytes = (const uint8_t *)bytecode->items;
    uint32_t scale = objects->layout->minor == 9 ? UNIT_BYTES : 1; /* 3.9 counts bytes */
    uint32_t argument = 0;
    for (uint32_t unit = 0; unit < MIN(bytecode->count / UNIT_BYTES, handler / scale); unit++) {
        uint8_t opcode = bytes[UNIT_BYTES * unit];
        argument = argument << 8 | bytes[UNIT_BYTES * unit + 1];
        if ((unit + 1) * scale + argument == handler &&
            (opcode_is(objects, opcode, "SETUP_WITH") ||
             opcode_is(objects, opcode, "SETUP_ASYNC_WITH")))
            return unit;
        if (!opcode_is(objects, opcode, "EXTENDED_ARG"))
            argument = 0;
    }
    return UINT32_MAX;
}

static void read_from_block_stack(Objects *objects, const LiveFrame *frame, WithBlocks *blocks)
{
    const Layout *layout = objects->layout;
    struct {
        uint32_t type, handler, level;
    } entries[BLOCK_STACK_ENTRIES];
    /* f_iblock comes just before the state, and the entries just before the locals. */
    uint32_t count = int_at(objects, frame->address, layout->frame.state - (Offset)sizeof count);
    Buffer bytecode = {0};
    ValueStack stack;
    if (count && count <= BLOCK_STACK_ENTRIES &&
        object_copy(objects, frame->address + (Address)layout->frame.locals - sizeof entries,
                    entries, sizeof entries) &&
        bytes_read(layout, &objects->memory,
                   object_word(objects, frame->code, layout->code.bytecode_object),
                   TABLE_LIMIT_BYTES, &bytecode)) {
        read_stack(objects, frame, &stack);
        while (count--) {
            uint32_t unit = find_setup(objects, &bytecode, entries[count].handler);
            if (unit != UINT32_MAX)
                add_block(objects, &stack, entries[count].level, unit, blocks);
        }
    }
    vec_done(&bytecode);
}

void with_blocks_read(Objects *objects, const LiveFrame *frame, WithBlocks *blocks)
{
    blocks->count = 0;
    if (frame->unit < 0)
        return;
    if (objects->layout->code.exception_table == ABSENT)
        read_from_block_stack(objects, frame, blocks);
    else
        read_from_table(objects, frame, blocks);
}

bool c_call_read(Objects *objects, const LiveFrame *frame, CCall *call)
{
    const Layout *layout = objects->layout;
    WithBlocks blocks;
    ValueStack stack;
    with_blocks_read(objects, frame, &blocks);
    read_stack(objects, frame, &stack);
    *call = (CCall){0};
    for (uint32_t at = blocks.count ? blocks.items[0].slot : 0; at < stack.count; at++) {
        Address object = stack.slots[at];
        Kind kind = object_kind(objects, object);
        if (kind == KIND_FUNCTION || kind == KIND_METHOD || kind == KIND_INVALID)
            return false;
        if (kind == KIND_BUILTIN) {
            Address name =
                object_word(objects, object_word(objects, object, layout->object.body), 0);
            call->self = bound_self(objects, object);
            return object_copy(objects, name, call->name, sizeof call->name - 1);
        }
        if (object && object_has_type(objects, object, "method_descriptor")) {
            Buffer name = {0};
            string_read(layout, &objects->memory,
                        object_word(objects, object, layout->object.body + DESCRIPTOR_NAME),
                        sizeof call->name, &name);
            strncat(call->name, buffer_text(&name), sizeof call->name - 1);
            vec_done(&name);
            call->self = stack.slots[at + 1];
            return true;
        }
    }
    return false;
}

void value_stack_list(Objects *objects, const LiveFrame *frame, Addresses *found)
{
    ValueStack stack;
    read_stack(objects, frame, &stack);
    found->count = 0;
    for (uint32_t at = 0; at < stack.count; at++) {
        objects->failed = false;
        Address self = bound_self(objects, stack.slots[at]);
        if (stack.slots[at] && !objects->failed)
            vec_push(found, self ? self : stack.slots[at]);
    }
    objects->failed = false;
}
