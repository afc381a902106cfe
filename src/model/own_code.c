#include "model/own_code.h"

#include <string.h>

#include "base/text.h"

enum {
    MOST_REMEMBERED = 1 << 17,
    MOST_COMPILED_CALLERS = 8,
    FEWEST_FRAMEWORK_FRAMES = 3, /* between two own frames; fewer are a callback, such as a key */
};

/* Where the standard library waits for work, unless a request called it. */
static const StdlibFunction IDLE_CALLS[] = {
    {"/queue.py", "get"},
    {"/threading.py", "join"},
    {"/threading.py", "wait"},
    {"/socket.py", "accept"},
    {"/socketserver.py", "serve_forever"},
    {"/multiprocessing/process.py", "join"},
    {"/multiprocessing/queues.py", "get"},
    {"/asyncio/queues.py", "get"},
    {"/asyncio/locks.py", "wait"},
    {"/asyncio/base_events.py", "serve_forever"},
    {0},
};

/* Where it waits for a peer, whoever called it. */
static const StdlibFunction PEER_CALLS[] = {
    {"/socket.py", "readinto"},
    {"/socket.py", "create_connection"},
    {"/ssl.py", "read"},
    {0},
};

static Origin origin_of_leaf(OwnCodeReader *reader, const Symbols *symbols, const Stack *node,
                             const char **file)
{
    const Function *function = symbols_function_of(symbols, node->frame);
    *file = symbols_string(symbols, function->file);
    if (function->kind != FRAME_PYTHON)
        return ORIGIN_NONE;
    vec_extend(&reader->origin_of_file, (size_t)function->file + 1);
    uint8_t *known = &reader->origin_of_file.items[function->file];
    if (*known == ORIGIN_NONE)
        *known = (uint8_t)origin_of_file(*file);
    return *known;
}

Origin own_code_origin(OwnCodeReader *reader, const Symbols *symbols, StackId stack)
{
    const Stack *node = symbols_stack(symbols, stack);
    const char *file;
    Origin origin = origin_of_leaf(reader, symbols, node, &file);
    for (int step = 0; step < MOST_COMPILED_CALLERS && node->parent && origin != ORIGIN_NONE &&
                       strcmp(file, "<string>") == 0;
         step++) {
        node = symbols_stack(symbols, node->parent);
        Origin of_caller = origin_of_leaf(reader, symbols, node, &file);
        origin = of_caller == ORIGIN_NONE ? origin : of_caller;
    }
    return origin;
}

/* Lists the Python frames that count, leaf first. Returns the marker above the user's, or 0. */
static FrameId list_frames(OwnCodeReader *reader, const Symbols *symbols, StackId stack,
                           uint32_t skipped)
{
    FrameId marker = 0;
    bool met_own = false;
    reader->frames.count = 0;
    for (const Stack *node; (node = symbols_stack(symbols, stack))->depth > skipped;
         stack = node->parent) {
        const Function *function = symbols_function_of(symbols, node->frame);
        if (function->kind != FRAME_PYTHON) {
            bool is_told = function->kind == FRAME_GC || function->kind == FRAME_UNREADABLE ||
                           function->kind == FRAME_TABLE_FULL;
            marker = is_told && !marker && !met_own ? node->frame : marker;
            continue;
        }
        Origin origin = own_code_origin(reader, symbols, stack);
        vec_push(&reader->frames, (OwnCodeFrame){node->frame, function, origin});
        met_own |= origin == ORIGIN_USER;
        if (origin == ORIGIN_STDLIB && origin_starts_work(symbols, function))
            break;
    }
    return marker;
}

static bool is_compiled_string(const Symbols *symbols, const OwnCodeFrame *frame)
{
    return symbols_string(symbols, frame->function->file)[0] == '<' &&
           origin_of_file(symbols_string(symbols, frame->function->file)) != ORIGIN_STDLIB;
}

static bool is_same_package(const Symbols *symbols, const OwnCodeFrame *left,
                            const OwnCodeFrame *right)
{
    Package first = origin_package(symbols_string(symbols, left->function->file));
    Package second = origin_package(symbols_string(symbols, right->function->file));
    return first.length == second.length && strncmp(first.name, second.name, first.length) == 0;
}

/* Among the first `count` frames, which are all a library's. */
static FrameId find_callee(const Symbols *symbols, const OwnCodeFrame *frames, size_t count)
{
    size_t at = 0;
    while (at < count &&
           (frames[at].origin != ORIGIN_PACKAGE || is_compiled_string(symbols, &frames[at])))
        at++;
    if (at == count)
        return count ? frames[count - 1].id : 0;
    while (at + 1 < count && is_same_package(symbols, &frames[at], &frames[at + 1]))
        at++;
    return frames[at].id;
}

static bool has_name(const Symbols *symbols, const OwnCodeFrame *frame, const char *name)
{
    return strcmp(origin_short_name(symbols, frame->function), name) == 0;
}

/* Nothing else in a sample tells the user's decorator from a function that calls a helper. */
static bool is_wrapper(const Symbols *symbols, const OwnCodeFrame *frame)
{
    const char *name = origin_short_name(symbols, frame->function);
    return strstr(name, "wrap") || strstr(name, "decorat") || strcmp(name, "inner") == 0;
}

/* One file, or one folder within a package: the top one holds what handlers use too. */
static bool live_together(const Symbols *symbols, const OwnCodeFrame *left,
                          const OwnCodeFrame *right)
{
    const char *first = symbols_string(symbols, left->function->file);
    const char *second = symbols_string(symbols, right->function->file);
    const char *name = text_basename(first);
    Package package = origin_package(first);
    return first == second || (name > package.name + package.length + 1 &&
                               text_basename(second) - second == name - first &&
                               strncmp(first, second, (size_t)(name - first)) == 0);
}

/* Whether the own frames from above `caller` to `inner` hand a request back to the part of the
 * framework that gave it to them. WSGI and ASGI also let an object stand between a server and
 * another. */
static bool is_middleware(const Symbols *symbols, const OwnCodeFrame *caller,
                          const OwnCodeFrame *inner)
{
    const OwnCodeFrame *callee = inner - 1;
    return caller->origin == ORIGIN_PACKAGE && callee->origin == ORIGIN_PACKAGE &&
           (live_together(symbols, caller, callee) ||
            (has_name(symbols, inner, "__call__") && has_name(symbols, callee, "__call__")));
}

/* Goes from the root up to the innermost own frame. */
static void find_entry(const Symbols *symbols, const OwnCodeFrame *frames, size_t count,
                       size_t innermost, OwnCode *code)
{
    size_t library_run = FEWEST_FRAMEWORK_FRAMES;
    const OwnCodeFrame *caller = NULL; /* the latest library frame */
    bool under_package = false;
    for (size_t at = count; at-- > innermost;) {
        const OwnCodeFrame *frame = &frames[at];
        if (frame->origin != ORIGIN_USER) {
            library_run++;
            caller = frame;
            under_package |= frame->origin == ORIGIN_PACKAGE;
            continue;
        }
        if (library_run < FEWEST_FRAMEWORK_FRAMES || has_name(symbols, frame, "<module>")) {
            library_run = 0;
            under_package = false;
            continue;
        }
        size_t inner = at;
        bool is_called = caller == frame + 1;
        while (is_called && inner > innermost && frames[inner - 1].origin == ORIGIN_USER)
            inner--;
        if (is_called && inner > innermost && is_middleware(symbols, caller, &frames[inner])) {
            at = inner;
        } else if (at == innermost || !is_wrapper(symbols, frame)) {
            code->entry = symbols_frame(symbols, frame->id)->function;
            code->in_request = under_package;
            return;
        }
    }
}

static bool looks_idle(const Symbols *symbols, const OwnCodeFrame *frames, size_t innermost,
                       const OwnCode *code)
{
    if (!code->line)
        return innermost == 0 || !origin_is_one_of(symbols, frames->function, PEER_CALLS);
    for (size_t at = 0; !code->in_request && at < innermost; at++)
        if (frames[at].origin == ORIGIN_STDLIB &&
            (at + 1 == innermost || frames[at + 1].origin == ORIGIN_PACKAGE) &&
            origin_is_one_of(symbols, frames[at].function, IDLE_CALLS))
            return true;
    return false;
}

static OwnCode read_stack(OwnCodeReader *reader, const Symbols *symbols, StackId stack,
                          uint32_t skipped)
{
    FrameId marker = list_frames(reader, symbols, stack, skipped);
    const OwnCodeFrame *frames = reader->frames.items;
    size_t count = reader->frames.count;
    size_t innermost = 0;
    while (innermost < count && frames[innermost].origin != ORIGIN_USER)
        innermost++;
    OwnCode code = {.line = innermost < count ? frames[innermost].id : 0,
                    .callee = marker ? marker : find_callee(symbols, frames, innermost)};
    find_entry(symbols, frames, count, innermost, &code);
    code.looks_idle = !marker && looks_idle(symbols, frames, innermost, &code);
    return code;
}

OwnCode own_code_of(OwnCodeReader *reader, const Symbols *symbols, StackId stack, uint32_t skipped)
{
    const OwnCode *known = map_find(&reader->of_stack, pair_key(stack, skipped));
    if (known)
        return *known;
    if (reader->of_stack.count >= MOST_REMEMBERED)
        map_clear(&reader->of_stack);
    OwnCode code = read_stack(reader, symbols, stack, skipped);
    *map_slot(&reader->of_stack, pair_key(stack, skipped)) = code;
    return code;
}

void own_code_done(OwnCodeReader *reader)
{
    map_done(&reader->of_stack);
    vec_done(&reader->origin_of_file);
    vec_done(&reader->frames);
}

void own_code_name_callee(const Symbols *symbols, FunctionId callee, bool with_function,
                          Buffer *out)
{
    const Function *function = symbols_function(symbols, callee);
    if (function->kind != FRAME_PYTHON) {
        buffer_add_text(out, symbols_string(symbols, function->name));
        return;
    }
    Package package = origin_package(symbols_string(symbols, function->file));
    buffer_add(out, package.name, package.length);
    if (with_function)
        buffer_format(out, " %s", origin_short_name(symbols, function));
}
