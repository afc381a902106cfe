#include "native/namer.h"

#include <inttypes.h>

#include "base/map.h"
#include "base/text.h"
#include "native/demangle.h"
#include "native/machinery.h"
#include "native/resolver_process.h"

enum { REMEMBERED_LIMIT = 1 << 17 };

/* What one unnamed frame becomes. */
typedef struct {
    uint32_t first, count;         /* in `frames` */
    uint8_t first_part, last_part; /* the CythonPart of the first and the last */
    bool in_interpreter, has_no_symbol, starts_up, looks_up, is_operator;
    bool in_libc; /* or another library that the interpreter's own work calls */
} Named;

typedef struct MAP_KEY {
    StackId stack;
    uint16_t depth;
} Cut;

/* What is known in one table of symbols. */
typedef struct {
    Symbols *symbols; /* a reference */
    MAP(FrameId, Named) named;
    FrameList frames;
    MAP(Cut, Cut) stacks;
} Table;

struct Namer {
    Binaries *binaries;
    ResolverProcess *resolver;
    Table table;
    Buffer found, text;
    FrameList unnamed;
};

/* It has no name, and its binary's number for a first line. */
FrameId unnamed_frame(Symbols *symbols, const Binary *binary, uint32_t offset)
{
    Function function = {.kind = FRAME_COMPILED, .first_line = (int32_t)binary->number};
    return symbols_intern_frame(
        symbols, (Frame){.function = symbols_intern_function(symbols, function), .offset = offset});
}

static bool is_unnamed(const Function *function)
{
    return function->kind == FRAME_COMPILED && !function->name;
}

Namer *namer_new(Binaries *binaries)
{
    Namer *namer = alloc_zeroed(1, sizeof *namer);
    namer->binaries = binaries;
    namer->resolver = resolver_process_new();
    return namer;
}

static void table_done(Table *table)
{
    symbols_free(table->symbols);
    map_done(&table->named);
    map_done(&table->stacks);
    vec_done(&table->frames);
}

void namer_free(Namer *namer)
{
    if (!namer)
        return;
    resolver_process_free(namer->resolver);
    table_done(&namer->table);
    vec_done(&namer->found);
    vec_done(&namer->text);
    vec_done(&namer->unnamed);
    free(namer);
}

static StringId intern_text(Namer *namer, const char *text)
{
    namer->text.count = 0;
    text_add_clean(&namer->text, text, strlen(text));
    return symbols_intern_string(namer->table.symbols, buffer_text(&namer->text));
}

static const char *next_field(const char **at, const char *end)
{
    const char *field = *at < end ? *at : "";
    *at += *at < end ? strlen(field) + 1 : 0;
    return field;
}

static int32_t next_line(const char **at, const char *end)
{
    long line = strtol(next_field(at, end), NULL, 10);
    return line > 0 && line <= INT32_MAX ? (int32_t)line : NO_LINE;
}

static void add_frames(Namer *namer, const Binary *binary, uint32_t offset, Named *named)
{
    Table *table = &namer->table;
    Module module = {intern_text(namer, binary->file.path),
                     intern_text(namer, binary->file.build_id.hex), binary->size_bytes};
    Function function = {.kind = FRAME_COMPILED,
                         .module = symbols_intern_module(table->symbols, module)};
    const char *at = buffer_text(&namer->found);
    const char *end = at + namer->found.count;
    bool in_machinery = false;
    for (bool is_inlined = false; at < end; is_inlined = true) {
        const char *name = next_field(&at, end);
        const char *file = next_field(&at, end);
        function.first_line = next_line(&at, end);
        int32_t line = next_line(&at, end);
        uint8_t part = (uint8_t)strtol(next_field(&at, end), NULL, 10);
        NativeRole role = native_role(name, binary->is_interpreter, is_inlined);
        named->starts_up |= role == ROLE_START_UP;
        named->looks_up |= role == ROLE_LOOKUP;
        named->is_operator |= role == ROLE_OPERATOR;
        /* What the interpreter's machinery has inlined is part of it. Cython's inlines its callee.
         */
        if (role == ROLE_COLLECTOR || (role == ROLE_MACHINERY && binary->is_interpreter))
            in_machinery = role == ROLE_MACHINERY && (in_machinery || !is_inlined);
        if (in_machinery || role == ROLE_MACHINERY || !*name)
            continue;
        function.name = intern_text(namer, name);
        function.file = intern_text(namer, file);
        if (table->frames.count == named->first)
            named->first_part = part;
        named->last_part = part;
        /* A Cython function is inlined in its wrapper, which has the same name. */
        if (table->frames.count > named->first &&
            symbols_function_of(table->symbols, *vec_last(&table->frames))->name == function.name)
            table->frames.count--;
        Frame frame = {symbols_intern_function(table->symbols, function),
                       line,
                       line,
                       NO_COLUMN,
                       NO_COLUMN,
                       .offset = offset};
        vec_push(&table->frames, symbols_intern_frame(table->symbols, frame));
    }
    named->count = (uint32_t)table->frames.count - named->first;
}

static bool is_libc(const char *name)
{
    static const char *const PREFIXES[] = {"libc.so", "libc-2", "libm.so",   "libm-2",
                                           "ld-",     "[vdso]", "libpthread"};
    for (size_t at = 0; at < COUNT_OF(PREFIXES); at++)
        if (strncmp(name, PREFIXES[at], strlen(PREFIXES[at])) == 0)
            return true;
    return false;
}

static Binary *binary_of(const Namer *namer, FrameId unnamed)
{
    return binaries_get(namer->binaries,
                        (uint32_t)symbols_function_of(namer->table.symbols, unnamed)->first_line);
}

static Named name_frame(Namer *namer, FrameId id)
{
    Table *table = &namer->table;
    const Named *known = map_find(&table->named, id);
    if (known)
        return *known;
    uint32_t offset = symbols_frame(table->symbols, id)->offset;
    Binary *binary = binary_of(namer, id);
    const char *file_name = text_basename(binary->file.path);
    uint32_t start = binary_function(binary, offset).start;
    resolver_process_find(namer->resolver, binary, offset, start, &namer->found);
    Named named = {.first = (uint32_t)table->frames.count,
                   .in_interpreter = binary->is_interpreter,
                   .has_no_symbol = !namer->found.count,
                   .in_libc = is_libc(file_name)};
    if (named.has_no_symbol && binary_rule(binary, offset).kind == RULE_SIGNAL)
        buffer_add_text(&namer->found, "<signal handler>");
    else if (named.has_no_symbol && start)
        buffer_format(&namer->found, "%s+0x%" PRIx32, file_name, start);
    else if (named.has_no_symbol) /* nothing says where one function ends and the next begins */
        buffer_format(&namer->found, "%s+?", file_name);
    add_frames(namer, binary, offset, &named);
    *map_slot(&table->named, id) = named;
    return named;
}

/* Where the stack's Python frames begin, and where the last code begins that is not the
 * interpreter's own work. */
typedef struct {
    size_t first_python, last_other, leaf;
    bool ends_in_extension; /* that last code is not Python */
} Landmarks;

static Landmarks find_landmarks(Namer *namer)
{
    Landmarks marks = {.leaf = namer->unnamed.count - 1};
    for (size_t at = namer->unnamed.count; at--;) {
        FrameId frame = namer->unnamed.items[at];
        const Function *function = symbols_function_of(namer->table.symbols, frame);
        bool is_other = function->kind == FRAME_PYTHON;
        if (is_other)
            marks.first_python = at;
        if (!marks.last_other && is_unnamed(function)) {
            Named named = name_frame(namer, frame);
            is_other = !named.in_interpreter && !named.in_libc;
        }
        if (is_other && !marks.last_other) {
            marks.last_other = at;
            marks.ends_in_extension = function->kind != FRAME_PYTHON;
        }
    }
    return marks;
}

/* Beneath Python only a program that embeds it is news. In a stripped interpreter, a function with
 * no name that leads on to other code is taken for machinery. */
static bool is_hidden(const Named *named, size_t at, Landmarks marks)
{
    if (at < marks.first_python)
        return named->starts_up || named->in_libc;
    if (named->is_operator)
        return at != marks.leaf || !marks.ends_in_extension;
    return named->in_interpreter && (named->has_no_symbol || named->looks_up) &&
           at < marks.last_other;
}

/* Whether the two are parts of one call of a Cython function. */
static bool is_wrapper_of(const Table *table, const Named *caller, const Named *callee)
{
    if (caller->last_part == NOT_CYTHON || caller->last_part >= callee->first_part)
        return false;
    const FrameId *frames = table->frames.items;
    const Function *outer =
        symbols_function_of(table->symbols, frames[caller->first + caller->count - 1]);
    const Function *inner = symbols_function_of(table->symbols, frames[callee->first]);
    return outer->name == inner->name && outer->module == inner->module;
}

static StackId push_named(const Table *table, StackId stack, const Named *caller,
                          const Named *named)
{
    Symbols *symbols = table->symbols;
    if (is_wrapper_of(table, caller, named))
        stack = symbols_stack(symbols, stack)->parent;
    for (uint32_t at = 0; at < named->count; at++)
        stack = symbols_intern_stack(symbols, stack, table->frames.items[named->first + at]);
    return stack;
}

static Cut name_cut(Namer *namer, Cut cut)
{
    Symbols *symbols = namer->table.symbols;
    symbols_unwind(symbols, cut.stack, &namer->unnamed);
    Landmarks marks = find_landmarks(namer);
    Cut result = {0};
    Named caller = {0}; /* of the frame before, if that was native and is shown */
    for (size_t at = 0; at < namer->unnamed.count; at++) {
        FrameId frame = namer->unnamed.items[at];
        if (is_unnamed(symbols_function_of(symbols, frame))) {
            if (at < marks.first_python && binary_of(namer, frame)->is_interpreter)
                continue;
            Named named = name_frame(namer, frame);
            if (is_hidden(&named, at, marks))
                named = (Named){0};
            result.stack = push_named(&namer->table, result.stack, &caller, &named);
            caller = named;
        } else {
            caller = (Named){0};
            result.stack = symbols_intern_stack(symbols, result.stack, frame);
        }
        if (at < cut.depth)
            result.depth = (uint16_t)MIN(symbols_stack(symbols, result.stack)->depth, UINT16_MAX);
    }
    return result;
}

StackId namer_name_stack(Namer *namer, Symbols *symbols, StackId stack, uint16_t *depth)
{
    Table *table = &namer->table;
    if (table->symbols != symbols) {
        table_done(table);
        *table = (Table){.symbols = symbols_retain(symbols)};
    }
    if (table->stacks.count > REMEMBERED_LIMIT)
        map_clear(&table->stacks);
    Cut cut = {stack, *depth};
    const Cut *known = map_find(&table->stacks, cut);
    Cut named = known ? *known : name_cut(namer, cut);
    if (!known)
        *map_slot(&table->stacks, cut) = named;
    *depth = named.depth;
    return named.stack;
}
