#include "cpython/runtime.h"

#include <errno.h>
#include <stdio.h>

#include "base/text.h"
#include "cpython/version.h"
#include "target/images.h"

enum { PLAIN_FILE_LIMIT = 16384 };

#define SUPPORTED "tachyon-top reads 64-bit CPython 3.9 and later"

typedef struct {
    const Process *process;
    Memory memory;
    Images images;
    const Image *image; /* the one under examination */
    LoadedElf elf;
    bool symbols_hidden;
} Search;

/* One symbol that only that implementation exports, for those that have no _PyRuntime. */
static const struct {
    const char *symbol, *name;
    bool is_cpython;
} OTHER_PYTHONS[] = {
    {"pypy_main_startup", "PyPy", false},
    {"PyString_FromString", "Python 2", true},
    {"Py_GetVersion", "a Python older than 3.7", true},
};

/* A program that uses a library's variable has its own copy, and that copy is the live one. */
static Address find_variable(Search *search, const char *name)
{
    if (search->symbols_hidden)
        return image_hidden_symbol(search->process, search->image, &search->elf, name);
    Address address = 0;
    LoadedElf program;
    if (loaded_elf_read(&program, &search->memory, search->images.items[0].start))
        address = loaded_elf_symbol(&program, &search->memory, name);
    return address ? address : loaded_elf_symbol(&search->elf, &search->memory, name);
}

static uint32_t read_hexversion(Search *search, Address runtime)
{
    struct {
        char cookie[8];
        uint64_t hexversion;
    } published;
    if (memory_read(&search->memory, runtime, &published, sizeof published) &&
        memcmp(published.cookie, "xdebugpy", sizeof published.cookie) == 0)
        return (uint32_t)published.hexversion;
    Address constant = find_variable(search, "Py_Version");
    uint64_t hexversion;
    if (constant && memory_read_word(&search->memory, constant, &hexversion))
        return (uint32_t)hexversion;
    return version_search_memory(&search->memory, search->elf.data_start, search->elf.data_end);
}

static RuntimeStatus still_starting(const Search *search, Error *error)
{
    error_set(error,
              "process %d has loaded Python but has no interpreter running: try again once it has "
              "started",
              search->process->pid);
    return RUNTIME_STARTING;
}

static RuntimeStatus refuse(const Search *search, const char *what, Error *error)
{
    error_set(error, "process %d runs %s: " SUPPORTED, search->process->pid, what);
    return RUNTIME_UNSUPPORTED;
}

static RuntimeStatus refuse_version(const Search *search, Runtime *runtime, Error *error)
{
    version_format(runtime->hexversion, false, runtime->version, sizeof runtime->version);
    char what[64];
    snprintf(what, sizeof what, "Python %s, which is too old", runtime->version);
    return refuse(search, what, error);
}

static RuntimeStatus load(Search *search, Address address, Runtime *runtime, Error *error)
{
    runtime->address = address;
    runtime->hexversion = read_hexversion(search, address);
    if (!runtime->hexversion)
        return still_starting(search, error);
    if (runtime->hexversion < OLDEST_HEXVERSION)
        return refuse_version(search, runtime, error);
    Error cause;
    bool loaded =
        layout_load(&runtime->layout, &search->memory, address, runtime->hexversion, &cause);
    version_format(runtime->hexversion, loaded && runtime->layout.free_threaded, runtime->version,
                   sizeof runtime->version);
    if (!loaded) {
        error_set(error, "cannot read process %d: %s", search->process->pid, cause.text);
        return RUNTIME_UNSUPPORTED;
    }
    uint64_t interpreter;
    memory_read_word(&search->memory, address + (Address)runtime->layout.runtime.interpreters,
                     &interpreter);
    if (!interpreter)
        return still_starting(search, error);
    runtime->none = find_variable(search, "_Py_NoneStruct");
    return RUNTIME_FOUND;
}

static RuntimeStatus examine_exports(Search *search, Runtime *runtime, Error *error)
{
    /* The function marks the interpreter's own image: a program may hold a copy of the variable. */
    if (!loaded_elf_symbol(&search->elf, &search->memory, "Py_GetVersion") &&
        !loaded_elf_symbol(&search->elf, &search->memory, OTHER_PYTHONS[0].symbol))
        return RUNTIME_NOT_PYTHON;
    Address address = find_variable(search, "_PyRuntime");
    if (!address)
        address = image_section(search->process, search->image, &search->elf, ".PyRuntime");
    if (address)
        return load(search, address, runtime, error);
    size_t other = 0;
    while (other + 1 < COUNT_OF(OTHER_PYTHONS) &&
           !loaded_elf_symbol(&search->elf, &search->memory, OTHER_PYTHONS[other].symbol))
        other++;
    if (OTHER_PYTHONS[other].is_cpython)
        runtime->hexversion =
            version_search_memory(&search->memory, search->elf.data_start, search->elf.data_end);
    return runtime->hexversion ? refuse_version(search, runtime, error)
                               : refuse(search, OTHER_PYTHONS[other].name, error);
}

/* For an interpreter that was linked in with its symbols hidden. */
static RuntimeStatus examine_file(Search *search, Runtime *runtime, Error *error)
{
    Address address = image_section(search->process, search->image, &search->elf, ".PyRuntime");
    if (!address && search->image->is_program) /* 3.9 has no such section */
        address = image_hidden_symbol(search->process, search->image, &search->elf, "_PyRuntime");
    return address ? load(search, address, runtime, error) : RUNTIME_NOT_PYTHON;
}

/* One that the dynamic linker is still mapping may yet turn out to be Python. */
static bool is_fully_mapped(const Search *search)
{
    return search->image->has_data && (search->elf.symbols || !search->elf.is_dynamic);
}

/* A process may hold several copies of Python. The one that runs wins. */
static RuntimeStatus examine_images(Search *search, Runtime *runtime, FileKeys *plain_files,
                                    Error *error)
{
    RuntimeStatus best = RUNTIME_NOT_PYTHON;
    for (size_t at = 0; at < search->images.count && best != RUNTIME_FOUND; at++) {
        search->image = &search->images.items[at];
        if (map_find(plain_files, search->image->file_key))
            continue;
        if (!loaded_elf_read(&search->elf, &search->memory, search->image->start)) {
            runtime->is_32_bit = search->elf.is_32_bit && search->image->is_program;
            if (runtime->is_32_bit)
                return refuse(search, "a 32-bit program", error);
            continue;
        }
        if (!is_fully_mapped(search))
            continue;
        Runtime found = {0};
        Error why = {""};
        search->symbols_hidden = false;
        RuntimeStatus status = examine_exports(search, &found, &why);
        if (status == RUNTIME_NOT_PYTHON) {
            search->symbols_hidden = true;
            status = examine_file(search, &found, &why);
        }
        if (status == RUNTIME_NOT_PYTHON) {
            if (process_is_current(search->process))
                map_add(plain_files, search->image->file_key);
        } else if (best == RUNTIME_NOT_PYTHON || status == RUNTIME_FOUND) {
            best = status;
            *runtime = found;
            error_set(error, "%s", why.text);
        }
    }
    return best;
}

static void explain_not_python(const Search *search, Error *error)
{
    Buffer name = {0};
    if (search->images.count)
        text_add_printable(&name, text_basename(search->images.items[0].path), "");
    error_set(error,
              "process %d (%s) is not Python: run tachyon-top with no PID to list the Python "
              "processes",
              search->process->pid, name.count ? buffer_text(&name) : "no program");
    vec_done(&name);
}

RuntimeStatus runtime_search(Runtime *runtime, const Process *process, FileKeys *plain_files,
                             Error *error)
{
    if (plain_files->count > PLAIN_FILE_LIMIT)
        map_clear(plain_files);
    *runtime = (Runtime){0};
    Search search = {.process = process,
                     .memory = memory_of_process(process->pid),
                     .images = images_list(process)};
    if (!search.images.count && (errno == EMFILE || errno == ENFILE)) {
        error_from_errno(error, "cannot open /proc/%d/maps (raise ulimit -n)", process->pid);
        return RUNTIME_UNREADABLE;
    }
    RuntimeStatus status = examine_images(&search, runtime, plain_files, error);
    if (search.memory.fatal_errno || !process_is_current(process)) {
        status = RUNTIME_UNREADABLE;
        error_set(error, "process %d ended or changed while we attached: try again", process->pid);
    } else if (status == RUNTIME_NOT_PYTHON) {
        explain_not_python(&search, error);
    } else if (status == RUNTIME_FOUND) {
        images_remember(process, &search.images);
    }
    images_done(&search.images);
    return status;
}

RuntimeStatus runtime_find(Runtime *runtime, const Process *process, Error *error)
{
    FileKeys plain_files = {0};
    RuntimeStatus status = runtime_search(runtime, process, &plain_files, error);
    map_done(&plain_files);
    return status;
}
