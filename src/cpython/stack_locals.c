#include "cpython/stack_locals.h"

#include "base/secrets.h"
#include "base/text.h"
#include "cpython/stack.h"
#include "cpython/strings.h"

enum { NAME_CHARACTERS = 128, STACK_TEXT_LIMIT_BYTES = 16 << 20 };

void locals_reader_init(LocalsReader *reader, Objects *objects, Memory *direct, Symbols *symbols,
                        bool masks)
{
    *reader = (LocalsReader){.objects = objects, .limits = REPR_FULL};
    reader->limits.masks = masks;
    reader->limits.secrets = &reader->secrets;
    reader->codes = code_cache_new(objects->layout, direct, symbols, false);
    prefetch_init(&reader->prefetch, direct);
}

void locals_reader_done(LocalsReader *reader)
{
    code_cache_free(reader->codes);
    prefetch_done(&reader->prefetch);
    vec_done(&reader->chain);
    vec_done(&reader->frames);
    vec_done(&reader->variables);
    map_done(&reader->secrets);
    map_done(&reader->names);
    map_done(&reader->values);
    vec_done(&reader->texts);
    vec_done(&reader->scratch);
}

void locals_reader_begin_pass(LocalsReader *reader)
{
    map_clear(&reader->names);
    map_clear(&reader->values);
    reader->texts.count = 0;
    code_cache_begin_round(reader->codes);
}

static KnownName name_of(LocalsReader *reader, Address string)
{
    const KnownName *known = map_find(&reader->names, string);
    if (known)
        return *known;
    Objects *objects = reader->objects;
    Buffer *text = &reader->scratch;
    text->count = 0;
    bool is_read = string_read(objects->layout, &objects->memory, string, NAME_CHARACTERS, text);
    KnownName name = {(uint32_t)reader->texts.count,
                      !is_read || secret_is_named(buffer_text(text), text->count)};
    text_add_printable(&reader->texts, is_read ? buffer_text(text) : "<unreadable name>", "");
    vec_push(&reader->texts, '\0');
    return *map_slot(&reader->names, string) = name;
}

static uint32_t text_of(LocalsReader *reader, Address value, bool is_secret)
{
    const uint32_t *known = is_secret ? NULL : map_find(&reader->values, value);
    if (known)
        return *known;
    uint32_t text = (uint32_t)reader->texts.count;
    repr_add(reader->objects, value, &reader->limits, is_secret, &reader->texts);
    vec_push(&reader->texts, '\0');
    if (!is_secret)
        *map_slot(&reader->values, value) = text;
    return text;
}

static void add_frame(LocalsReader *reader, const LiveFrame *frame, StackLocals *stack)
{
    Objects *objects = reader->objects;
    objects->failed = false;
    reader->variables.count = 0;
    if (frame->address)
        frame_read_variables(objects, frame->address, &reader->variables);
    /* A frame that returns frees its values before it lets go of them. */
    bool is_sound = !objects->failed && frame->instruction != INSTRUCTION_RETURN &&
                    frame_code(objects, frame->address) == frame->code;
    FrameLocals entry = {frame->frame, frame->address, (uint32_t)stack->locals.count, 0};
    for (size_t at = 0; at < reader->variables.count; at++) {
        const Variable *variable = &reader->variables.items[at];
        if (!variable->value)
            continue;
        KnownName name = name_of(reader, variable->name);
        uint32_t text = text_of(reader, variable->value, name.is_secret);
        Local local = {.address = variable->value,
                       .is_argument = variable->is_argument,
                       .is_proved = is_sound};
        local.name = buffer_pool_text(&stack->texts, reader->texts.items + name.text);
        local.text = buffer_pool_text(&stack->texts, reader->texts.items + text);
        vec_push(&stack->locals, local);
    }
    entry.end = (uint32_t)stack->locals.count;
    vec_push(&stack->frames, entry);
}

void locals_of_frames(LocalsReader *reader, const LiveFrame *frames, size_t count,
                      StackLocals *stack)
{
    stack->frames.count = stack->locals.count = stack->texts.count = 0;
    for (size_t at = 0; at < count && stack->texts.count < STACK_TEXT_LIMIT_BYTES; at++)
        add_frame(reader, &frames[at], stack);
    stack->is_whole = stack->frames.count == count;
}

/* Returns whether it has them all. */
static bool read_frames(LocalsReader *reader, const ThreadEntry *thread)
{
    const Layout *layout = reader->objects->layout;
    Plan plan = {0};
    ThreadState states[2];
    reader->chain.count = reader->frames.count = 0;
    prefetch_begin(&reader->prefetch, &plan, false, 0);
    bool is_whole =
        thread_state_read(layout, &reader->prefetch, thread->address, states) &&
        states[0].entry.unique_id == thread->unique_id &&
        frames_walk(layout, &reader->prefetch, &states[0].top, &(FrameChain){0}, &reader->chain);
    prefetch_end(&reader->prefetch);
    vec_done(&plan.spans);
    for (size_t at = 0; is_whole && at < reader->chain.count; at++) {
        const RawFrame *raw = &reader->chain.items[at];
        LiveFrame frame;
        if (raw->owner == OWNER_ENTRY)
            continue;
        is_whole = !raw->is_finished && reader->frames.count < STACK_LIMIT &&
                   code_cache_resolve(reader->codes, &reader->objects->memory, raw, &frame);
        if (is_whole && !frame.hidden)
            vec_push(&reader->frames, frame);
    }
    return is_whole;
}

void locals_of_thread(LocalsReader *reader, const ThreadEntry *thread, StackLocals *stack)
{
    bool is_whole = read_frames(reader, thread);
    locals_of_frames(reader, reader->frames.items, reader->frames.count, stack);
    stack->is_whole &= is_whole;
}

static bool is_as_before(const StackLocals *stack, const Local *local, const StackLocals *earlier,
                         const FrameLocals *frame)
{
    for (uint32_t at = frame->first; at < frame->end; at++) {
        const Local *before = &earlier->locals.items[at];
        if (before->address == local->address &&
            strcmp(local_name(earlier, before), local_name(stack, local)) == 0)
            return before->is_proved &&
                   strcmp(local_text(earlier, before), local_text(stack, local)) == 0;
    }
    return false;
}

bool locals_confirm(StackLocals *stack, const StackLocals *earlier)
{
    bool are_all_proved = true;
    bool is_same_call = true;
    for (size_t depth = 0; depth < stack->frames.count; depth++) {
        const FrameLocals *frame = &stack->frames.items[depth];
        const FrameLocals *before =
            depth < earlier->frames.count ? &earlier->frames.items[depth] : NULL;
        is_same_call = is_same_call && before && before->address == frame->address &&
                       before->frame == frame->frame;
        for (uint32_t at = frame->first; at < frame->end; at++) {
            Local *local = &stack->locals.items[at];
            local->is_proved &= is_same_call && is_as_before(stack, local, earlier, before);
            are_all_proved &= local->is_proved;
        }
    }
    return are_all_proved;
}
