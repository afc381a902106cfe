#include "analysis/origin.h"

#include <string.h>

enum { MOST_CLOSE_FILES = 3 };

/* The first that is part of the path decides. */
static const struct {
    const char *part;
    Origin origin;
} PATH_PARTS[] = {
    {"/site-packages/", ORIGIN_PACKAGE}, {"/dist-packages/", ORIGIN_PACKAGE},
    {"/lib/python3.", ORIGIN_STDLIB},    {"/lib64/python3.", ORIGIN_STDLIB},
    {"<frozen ", ORIGIN_STDLIB},
};

/* The frames that run an event loop. */
static const struct {
    const char *file, *function;
} LOOP_FRAMES[] = {
    {"/asyncio/events.py", "_run"},
    {"/asyncio/base_events.py", "_run_once"},
    {"/asyncio/base_events.py", "run_forever"},
    {"/asyncio/runners.py", "run"},
};

Origin origin_of_file(const char *file)
{
    for (size_t at = 0; at < COUNT_OF(PATH_PARTS); at++)
        if (strstr(file, PATH_PARTS[at].part))
            return PATH_PARTS[at].origin;
    return ORIGIN_USER;
}

Origin origin_of(const Symbols *symbols, FunctionId function)
{
    const Function *found = symbols_function(symbols, function);
    return function && found->kind == FRAME_PYTHON
               ? origin_of_file(symbols_string(symbols, found->file))
               : ORIGIN_NONE;
}

static bool runs_a_loop(const Symbols *symbols, const Function *function)
{
    const char *name = symbols_string(symbols, function->name);
    const char *dot = strrchr(name, '.');
    for (size_t at = 0; at < COUNT_OF(LOOP_FRAMES); at++)
        if (strcmp(dot ? dot + 1 : name, LOOP_FRAMES[at].function) == 0 &&
            strstr(symbols_string(symbols, function->file), LOOP_FRAMES[at].file))
            return true;
    return false;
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

static FrameId blame(const Symbols *symbols, StackId stack, uint32_t floor, bool closely)
{
    FrameId leaf = 0;
    FrameId in_package = 0;
    StringId files[MOST_CLOSE_FILES] = {0};
    StringId file = 0;
    Origin origin = ORIGIN_NONE;
    for (const Stack *node; (node = symbols_stack(symbols, stack))->depth > floor;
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
        if (runs_a_loop(symbols, function) || (closely && !note_file(files, file)))
            break;
    }
    return in_package ? in_package : leaf;
}

FrameId origin_blame(const Symbols *symbols, StackId stack)
{
    return blame(symbols, stack, 0, false);
}

FrameId origin_blame_above(const Symbols *symbols, StackId stack, uint32_t floor)
{
    return blame(symbols, stack, floor, false);
}

FrameId origin_blame_closely(const Symbols *symbols, StackId stack, uint32_t floor)
{
    return blame(symbols, stack, floor, true);
}
