#include "cpython/runtimes/releases.h"

#include <dirent.h>
#include <limits.h>
#include <unistd.h>

#include "base/text.h"
#include "cpython/strings.h"
#include "target/root.h"

enum { VERSION_LIMIT = 24, FOLDER_ENTRY_LIMIT = 1 << 16 };

static const struct {
    const char *name, *consequence;
} LIBRARIES[LIBRARY_COUNT] = {
    [LIBRARY_GREENLET] = {"greenlet", "its greenlets are left out"},
    [LIBRARY_GEVENT] = {"gevent", "its stalls and waits may be missed"},
    [LIBRARY_EVENTLET] = {"eventlet", "its stalls and waits may be missed"},
    [LIBRARY_TRIO] = {"trio", "its tasks are left out"},
    [LIBRARY_ANYIO] = {"anyio", "its task groups are shown flat"},
};

/* A module, or a class in it, has one of two members. The runtimes check the live objects. */
typedef struct {
    Library library;
    bool is_lazy; /* the package does not import this module at once */
    const char *module, *owner, *member, *older_member;
} Assumption;

static const Assumption ASSUMPTIONS[] = {
    {LIBRARY_GREENLET, false, "greenlet._greenlet", NULL, "greenlet", NULL},
    {LIBRARY_GEVENT, false, "gevent.hub", "Hub", "run", NULL},
    {LIBRARY_GEVENT, false, "gevent.greenlet", NULL, "Greenlet", NULL},
    {LIBRARY_EVENTLET, true, "eventlet.hubs.hub", "BaseHub", "run", NULL},
    {LIBRARY_EVENTLET, false, "eventlet.greenthread", "GreenThread", "wait", NULL},
    {LIBRARY_TRIO, false, "trio._core._run", NULL, "GLOBAL_RUN_CONTEXT", NULL},
    {LIBRARY_TRIO, false, "trio._core._run", NULL, "unrolled_run", NULL},
    {LIBRARY_ANYIO, true, "anyio._backends._asyncio", "TaskGroup", "_spawn", "_run_wrapped_task"},
};

/* A module that is still being imported lacks much. */
static bool is_imported(Objects *objects, Address module)
{
    if (object_kind(objects, module) != KIND_MODULE)
        return false;
    Address flag =
        attribute_get(objects, attribute_get(objects, module, "__spec__"), "_initializing");
    return object_kind(objects, flag) == KIND_BOOL && !int_read(objects, flag);
}

static bool has_member(Objects *objects, Address module, const char *owner, const char *member)
{
    if (!owner)
        return attribute_get(objects, module, member);
    Address class = attribute_get(objects, module, owner);
    return object_kind(objects, class) == KIND_CLASS &&
           dict_get(objects, object_word(objects, class, objects->layout->type.dict), member);
}

static bool holds(Objects *objects, Address all, const Assumption *assumed)
{
    Address module = dict_get(objects, all, assumed->module);
    if (!is_imported(objects, module))
        return module || assumed->is_lazy;
    return has_member(objects, module, assumed->owner, assumed->member) ||
           (assumed->older_member &&
            has_member(objects, module, assumed->owner, assumed->older_member));
}

static Libraries find_lacking(Objects *objects, const Modules *modules)
{
    Libraries present =
        (modules->greenlet_version ? LIBRARY(GREENLET) | LIBRARY(GEVENT) | LIBRARY(EVENTLET) : 0) |
        (modules->trio ? LIBRARY(TRIO) : 0) | (modules->current_tasks ? LIBRARY(ANYIO) : 0);
    Libraries lacking = 0;
    for (const Assumption *each = ASSUMPTIONS; each < ASSUMPTIONS + COUNT_OF(ASSUMPTIONS); each++)
        if (present & 1U << each->library &&
            (each->is_lazy || is_imported(objects, dict_get(objects, modules->all,
                                                            LIBRARIES[each->library].name))) &&
            !holds(objects, modules->all, each))
            lacking |= 1U << each->library;
    return lacking;
}

Libraries releases_check(Releases *releases, Survey *survey)
{
    uint64_t stamp = 0;
    for (size_t at = 0; at < survey->modules.of.count; at++)
        stamp = hash_word(stamp, survey->modules.of.items[at].stamp);
    if (stamp == releases->stamp)
        return releases->lacking;
    Libraries lacking = 0;
    survey->objects.failed = false;
    for (size_t at = 0; at < survey->modules.of.count; at++)
        lacking |= find_lacking(&survey->objects, &survey->modules.of.items[at]);
    if (!survey->objects.failed) {
        releases->stamp = stamp;
        releases->lacking = lacking;
    }
    return releases->lacking;
}

/* An installer leaves NAME-VERSION.dist-info beside the package. */
static void find_installed_version(const Process *process, const char *folder, const char *name,
                                   Buffer *version)
{
    int root = root_open(process);
    DIR *entries = root < 0 ? NULL : root_open_folder(root, folder);
    size_t length = strlen(name);
    const struct dirent *entry;
    for (int count = 0;
         entries && !version->count && count < FOLDER_ENTRY_LIMIT && (entry = readdir(entries));
         count++) {
        const char *end = strstr(entry->d_name, ".dist-info");
        const char *start = entry->d_name + length + 1;
        if (strncmp(entry->d_name, name, length) == 0 && start[-1] == '-' && end)
            text_add_clean(version, start, MIN((size_t)(end - start), VERSION_LIMIT));
    }
    if (entries)
        closedir(entries);
    if (root >= 0)
        close(root);
}

static void read_version(Survey *survey, Address package, const char *name, Buffer *version)
{
    Objects *objects = &survey->objects;
    Address given = attribute_get(objects, package, "__version__");
    Address file = attribute_get(objects, package, "__file__");
    Buffer path = {0};
    if (object_kind(objects, given) == KIND_STR)
        string_read(objects->layout, &objects->memory, given, VERSION_LIMIT, version);
    else if (object_kind(objects, file) == KIND_STR)
        string_read(objects->layout, &objects->memory, file, PATH_MAX, &path);
    for (int parts = 0; path.count && parts < 2;) /* NAME/__init__.py */
        parts += path.items[--path.count] == '/';
    if (path.count)
        find_installed_version(survey->process, buffer_text(&path), name, version);
    vec_done(&path);
}

void releases_describe(Releases *releases, Survey *survey, Libraries unfit, Buffer *out)
{
    for (Library library = 0; library < LIBRARY_COUNT; library++) {
        const char *name = LIBRARIES[library].name;
        Buffer *version = &releases->versions[library];
        if (!(unfit & 1U << library))
            continue;
        survey->objects.failed = false;
        for (size_t at = survey->modules.of.count;
             at-- && !version->count && !(releases->named & 1U << library);)
            read_version(survey, dict_get(&survey->objects, survey->modules.of.items[at].all, name),
                         name, version);
        releases->named |= 1U << library;
        buffer_format(out, "%s%s %s, so %s", out->count ? "; or " : "", name,
                      version->count ? buffer_text(version) : "of an unknown release",
                      LIBRARIES[library].consequence);
    }
}

void releases_done(Releases *releases)
{
    for (Library library = 0; library < LIBRARY_COUNT; library++)
        vec_done(&releases->versions[library]);
}
