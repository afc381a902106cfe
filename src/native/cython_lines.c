#include "native/cython_lines.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"
#include "base/text.h"

/* A comment such as `"shop/cart.pyx":12`. It holds for the C that follows, up to the next. */
typedef struct {
    int c_line, line;
    uint32_t source; /* in `sources` */
} Mark;

typedef struct {
    char *path; /* NULL when it was not found */
    VEC(Mark) marks;
    MAP(const char *, char *) sources; /* the path of each name in a mark, once it is asked for */
    MAP(int, uint32_t) functions;      /* for the line that declares one, its place in `names` */
    MAP(const char *, int) makers; /* for a generator's body, the line of the one that makes it */
    Buffer names;
} Generated;

struct CythonLines {
    const BinaryFile *binary;
    MAP(const char *, Generated) files; /* by the name in DWARF */
};

CythonLines *cython_lines_new(const BinaryFile *binary)
{
    return alloc_copy(&(CythonLines){.binary = binary}, sizeof(CythonLines));
}

void cython_lines_free(CythonLines *lines)
{
    for (size_t at = 0; at < lines->files.count; at++) {
        Generated *file = &lines->files.items[at].value;
        for (size_t source = 0; source < file->sources.count; source++)
            free(file->sources.items[source].value);
        map_done(&file->sources);
        map_done(&file->functions);
        map_done(&file->makers);
        vec_done(&file->marks);
        vec_done(&file->names);
        free(file->path);
    }
    map_done(&lines->files);
    free(lines);
}

static void note_mark(Generated *file, char *name, int c_line)
{
    char *end = strstr(name, "\":");
    long line = end ? strtol(end + 2, NULL, 10) : 0;
    if (line <= 0 || line > INT_MAX)
        return;
    *end = '\0';
    vec_push(&file->marks, (Mark){c_line, (int)line, map_number(&file->sources, name)});
}

static void note_function(Generated *file, char *text, int c_line)
{
    char *end = strchr(text, '(');
    if (!end)
        return;
    *end = '\0';
    char *name = end;
    while (name > text && name[-1] != ' ' && name[-1] != '*')
        name--;
    if (strncmp(name, "__pyx_", 6) == 0)
        *map_slot(&file->functions, c_line) = buffer_pool_text(&file->names, name);
}

static void note_generator(Generated *file, char *text)
{
    static const char CAST[] = "(__pyx_coroutine_body_t) ";
    char *name = strstr(text, CAST);
    if (!name || !file->functions.count)
        return;
    name += strlen(CAST);
    name[strcspn(name, ",")] = '\0';
    *map_slot(&file->makers, name) = vec_last(&file->functions)->key;
}

static void read_lines(Generated *file, FILE *stream)
{
    char text[PATH_MAX];
    bool starts_line = true;
    for (int c_line = 0; c_line < INT_MAX && fgets(text, sizeof text, stream);) {
        bool ends_line = strchr(text, '\n');
        c_line += starts_line;
        char *start = text + strspn(text, " ");
        if (starts_line && strncmp(start, "/* \"", 4) == 0)
            note_mark(file, start + 4, c_line);
        else if (starts_line && start == text)
            note_function(file, text, c_line);
        else
            note_generator(file, start);
        starts_line = ends_line;
    }
}

/* Takes `path`. A file that is newer than the binary was not compiled into it. */
static bool read_generated(Generated *file, const BinaryFile *binary, char *path)
{
    int fd = binary_file_open_other(binary, path);
    struct stat own;
    struct stat built;
    bool is_older = fd >= 0 && fstat(fd, &own) == 0 && fstat(binary->fd, &built) == 0 &&
                    own.st_mtime <= built.st_mtime;
    FILE *stream = is_older ? fdopen(fd, "r") : NULL;
    if (!stream) {
        if (fd >= 0)
            close(fd);
        free(path);
        return false;
    }
    file->path = path;
    read_lines(file, stream);
    fclose(stream);
    return true;
}

static Generated *generated_file(CythonLines *lines, const SourceCall *call)
{
    const BinaryFile *binary = lines->binary;
    bool is_new = map_add(&lines->files, call->file);
    Generated *file = map_slot(&lines->files, call->file);
    if (!is_new)
        return file;
    const char *directory = call->file[0] != '/' && call->directory ? call->directory : NULL;
    int folder_bytes = (int)(text_basename(binary->path) - binary->path);
    if (!read_generated(file, binary,
                        directory ? alloc_format("%s/%s", directory, call->file)
                                  : alloc_string(call->file)))
        read_generated(
            file, binary,
            alloc_format("%.*s%s", folder_bytes, binary->path, text_basename(call->file)));
    return file;
}

static const Mark *mark_for(const Generated *file, int c_line)
{
    size_t low = BISECT(at, file->marks.count, file->marks.items[at].c_line <= c_line);
    return low ? &file->marks.items[low - 1] : NULL;
}

/* A mark's name starts from the root of the project, which is some folder above the C. */
static char *find_source(const BinaryFile *binary, const char *c_path, const char *name)
{
    for (size_t end = name[0] == '/' ? 0 : strlen(c_path); end--;) {
        if (c_path[end] != '/')
            continue;
        char *path = alloc_format("%.*s/%s", (int)end, c_path, name);
        int fd = binary_file_open_other(binary, path);
        if (fd >= 0) {
            close(fd);
            return path;
        }
        free(path);
    }
    return alloc_string(name);
}

static const char *function_at(const Generated *file, int c_line)
{
    const uint32_t *declared = map_find(&file->functions, c_line);
    return declared ? file->names.items + *declared : NULL;
}

/* The mark of the `def`. The line that DWARF names must declare this very function, and a type's
 * slots are written far from any mark. */
static const Mark *find_definition(const Generated *file, SourceCall *call)
{
    const char *name = function_at(file, call->first_line);
    if (!name || !strstr(call->name, name) || strstr(name, "__pyx_tp_") ||
        strstr(name, "__pyx_getprop_"))
        return NULL;
    const int *maker = map_find(&file->makers, name);
    if (maker)
        call->name = function_at(file, *maker);
    const Mark *mark = mark_for(file, maker ? *maker : call->first_line);
    /* Cython's own helpers have such names as "View.MemoryView". */
    bool is_file = mark && fnmatch("*.@(py|pyx|pxd|pxi)", file->sources.items[mark->source].key,
                                   FNM_EXTMATCH) == 0;
    return is_file ? mark : NULL;
}

void cython_lines_translate(CythonLines *lines, SourceCall *call)
{
    /* With --line-directives, DWARF has the .pyx file itself. */
    if (fnmatch("*.@(c|cc|cpp|cxx)", call->file, FNM_EXTMATCH) != 0)
        return;
    Generated *file = generated_file(lines, call);
    const Mark *first = find_definition(file, call);
    const Mark *current = call->line >= call->first_line ? mark_for(file, call->line) : NULL;
    *call = (SourceCall){.name = call->name};
    if (!first)
        return;
    char **path = &file->sources.items[first->source].value;
    if (!*path)
        *path = find_source(lines->binary, file->path, file->sources.items[first->source].key);
    call->file = *path;
    call->first_line = first->line;
    call->line = current && current->source == first->source ? current->line : 0;
}
