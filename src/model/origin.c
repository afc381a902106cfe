#include "model/origin.h"

#include <stdatomic.h>
#include <string.h>

#include "model/frame_role.h"

#include "base/text.h"

enum { MOST_CLOSE_FILES = 3 };

/* The first that is part of the path decides. A module's name follows the next slash or space. */
static const struct {
    const char *part;
    Origin origin;
} PATH_PARTS[] = {
    {"/site-packages/", ORIGIN_PACKAGE}, {"/dist-packages/", ORIGIN_PACKAGE},
    {"/lib/python3.", ORIGIN_STDLIB},    {"/lib64/python3.", ORIGIN_STDLIB},
    {"<frozen ", ORIGIN_STDLIB},
};

static const StdlibFunction WORK_STARTERS[] = {
    {"/multiprocessing/process.py", "_bootstrap"},
    {0},
};

typedef struct {
    char *given;
    char *paths[2]; /* as typed, and the real one; the target may use either. Each may be NULL */
    atomic_bool matched;
} OwnRule;

/* Filled before any thread starts. */
static VEC(OwnRule) own_rules;

static bool ends_with(const char *text, const char *end)
{
    size_t length = strlen(text);
    return length >= strlen(end) && strcmp(text + length - strlen(end), end) == 0;
}

void origin_add_own(const char *path_or_package)
{
    char *path = alloc_string(path_or_package);
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';
    char *real = realpath(path, NULL);
    bool is_package = !strchr(path, '/') && *path != '.' && !ends_with(path, ".py");
    for (char *at = path; is_package && *at; at++)
        if (*at == '.' || *at == '-')
            *at = *at == '.' ? '/' : '_';
    vec_push(&own_rules, (OwnRule){.given = alloc_string(path_or_package), .paths = {path, real}});
}

const char *origin_unmatched_own(void)
{
    for (size_t at = 0; at < own_rules.count; at++)
        if (!own_rules.items[at].matched)
            return own_rules.items[at].given;
    return NULL;
}

/* What follows the folder of libraries that a path goes through; NULL when it goes through none. */
static const char *library_part(const char *path, Origin *origin)
{
    for (size_t at = 0; at < COUNT_OF(PATH_PARTS); at++) {
        const char *found = strstr(path, PATH_PARTS[at].part);
        if (!found)
            continue;
        *origin = PATH_PARTS[at].origin;
        found += strlen(PATH_PARTS[at].part) - 1;
        found += strcspn(found, "/ ");
        return *found ? found + 1 : found;
    }
    return NULL;
}

/* Whether the text is that file, or in that folder but not in an environment that lies there. */
static bool is_within(const char *text, const char *own)
{
    size_t length = strlen(own);
    Origin unused;
    return strncmp(text, own, length) == 0 &&
           (!text[length] || strcmp(text + length, ".py") == 0 ||
            (text[length] == '/' && !library_part(text + length, &unused)));
}

/* What an installer writes for a package's command, such as venv/bin/gunicorn. */
static bool is_launcher(const char *file)
{
    const char *name = text_basename(file);
    size_t length = (size_t)(name - file);
    return length >= 4 && strncmp(name - 4, "bin/", 4) == 0 && (length == 4 || name[-5] == '/') &&
           !ends_with(name, ".py");
}

/* Such as <attrs generated init>. What `python -c` and `python -` run is the user's. */
static bool is_generated(const char *file)
{
    return *file == '<' && strcmp(file, "<string>") != 0 && strcmp(file, "<stdin>") != 0 &&
           !strstr(file, "python-input-");
}

/* `module` is the file's library part, or NULL. */
static bool rule_matches(const OwnRule *rule, const char *file, const char *module)
{
    for (size_t at = 0; at < COUNT_OF(rule->paths) && rule->paths[at]; at++) {
        const char *own = rule->paths[at];
        /* A project's folder may hold its environment, and so the launchers. */
        if (is_launcher(file) ? strcmp(file, own) == 0 : is_within(file, own))
            return true;
        if (module ? is_within(module, own)
                   : *own != '/' && !is_launcher(file) && strstr(file, own))
            return true;
    }
    return false;
}

Origin origin_of_file(const char *file)
{
    Origin origin = ORIGIN_USER;
    const char *module = library_part(file, &origin);
    if (!module && (is_launcher(file) || is_generated(file)))
        origin = ORIGIN_PACKAGE;
    for (size_t at = 0; at < own_rules.count; at++)
        if (rule_matches(&own_rules.items[at], file, module)) {
            own_rules.items[at].matched = true;
            origin = ORIGIN_USER;
        }
    return origin;
}

Origin origin_of(const Symbols *symbols, FunctionId function)
{
    const Function *found = symbols_function(symbols, function);
    return function && found->kind == FRAME_PYTHON
               ? origin_of_file(symbols_string(symbols, found->file))
               : ORIGIN_NONE;
}

Package origin_package(const char *file)
{
    Origin unused;
    const char *module = library_part(file, &unused);
    module = module ? module : text_basename(file);
    return (Package){module, *module == '<' ? strlen(module) : strcspn(module, "/.>")};
}

const char *origin_short_name(const Symbols *symbols, const Function *function)
{
    const char *name = symbols_string(symbols, function->name);
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

bool origin_is_one_of(const Symbols *symbols, const Function *function, const StdlibFunction *list)
{
    for (const char *name = origin_short_name(symbols, function); list->file; list++)
        if (strcmp(name, list->function) == 0 &&
            ends_with(symbols_string(symbols, function->file), list->file))
            return true;
    return false;
}

bool origin_starts_work(const Symbols *symbols, const Function *function)
{
    return origin_is_one_of(symbols, function, WORK_STARTERS) ||
           frame_role_runs_loop(frame_role(symbols_string(symbols, function->file),
                                           symbols_string(symbols, function->name)));
}

/* Adds a file to a few. False when it is one too many. */
static bool note_file(StringId *files, StringId file)
{
    for (int at = 0; at < MOST_CLOSE_FILES; at++)
        if (!files[at] || files[at] == file) {
            files[at] = file;
            return true;
        }
    return false;
}

static FrameId blame(const Symbols *symbols, StackId stack, uint32_t skipped, bool closely)
{
    FrameId leaf = 0;
    FrameId in_package = 0;
    StringId files[MOST_CLOSE_FILES] = {0};
    StringId file = 0;
    Origin origin = ORIGIN_NONE;
    for (const Stack *node; (node = symbols_stack(symbols, stack))->depth > skipped;
         stack = node->parent) {
        const Function *function = symbols_function_of(symbols, node->frame);
        if (function->kind != FRAME_PYTHON)
            continue;
        if (function->file != file || !leaf)
            origin = origin_of_file(symbols_string(symbols, function->file));
        file = function->file;
        if (origin == ORIGIN_USER)
            return node->frame;
        if (!leaf)
            leaf = node->frame;
        if (!in_package && origin == ORIGIN_PACKAGE)
            in_package = node->frame;
        if (origin_starts_work(symbols, function) || (closely && !note_file(files, file)))
            break;
    }
    return in_package ? in_package : leaf;
}

FrameId origin_blame(const Symbols *symbols, StackId stack)
{
    return blame(symbols, stack, 0, false);
}

FrameId origin_blame_above(const Symbols *symbols, StackId stack, uint32_t skipped)
{
    return blame(symbols, stack, skipped, false);
}

FrameId origin_blame_closely(const Symbols *symbols, StackId stack, uint32_t skipped)
{
    return blame(symbols, stack, skipped, true);
}

StringId origin_c_function(const Symbols *symbols, StackId stack)
{
    const Frame *leaf = symbols_frame(symbols, symbols_stack(symbols, stack)->frame);
    const Function *function = symbols_function(symbols, leaf->function);
    return function->kind == FRAME_COMPILED ? function->name : leaf->callee;
}
