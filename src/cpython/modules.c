#include "cpython/modules.h"

static void look_up(Objects *objects, Address all, Modules *modules)
{
    modules->threading = dict_get(objects, all, "threading");
    Address tasks = dict_get(objects, all, "asyncio.tasks");
    Address weak_set = attribute_get(objects, tasks, "_scheduled_tasks");
    if (!weak_set)
        weak_set = attribute_get(objects, tasks, "_all_tasks");
    modules->active_threads = attribute_get(objects, modules->threading, "_active");
    modules->weak_tasks = attribute_get(objects, weak_set, "data");
    modules->eager_tasks = attribute_get(objects, tasks, "_eager_tasks");
    modules->current_tasks = attribute_get(objects, tasks, "_current_tasks");
    Address greenlet = dict_get(objects, all, "greenlet");
    modules->greenlet_version = attribute_get(objects, greenlet, "__version__");
    if (modules->greenlet_version)
        modules->greenlet_type =
            attribute_get(objects, dict_get(objects, all, "greenlet._greenlet"), "greenlet");
    if (dict_get(objects, all, "trio._core")) /* a program may have a module of that name */
        modules->trio = dict_get(objects, all, "trio");
    if (modules->trio)
        modules->trio_context =
            attribute_get(objects, dict_get(objects, all, "trio._core._run"), "GLOBAL_RUN_CONTEXT");
}

/* An import adds its module to sys.modules once more as it ends, so a module that was found half
 * made is looked at again. */
static void update_one(Modules *modules, Memory *direct, Objects *objects)
{
    Memory *source = objects->source;
    objects->source = direct;
    objects->failed = false;
    Address all =
        object_word(objects, modules->interpreter.address, objects->layout->interpreter.modules);
    Modules found = {.interpreter = modules->interpreter, .all = all};
    if (all) /* there is none as the interpreter starts and as it ends */
        found.stamp = dict_stamp(objects, all);
    objects->source = source;
    if (objects->failed || found.stamp == modules->stamp)
        return;
    look_up(objects, all, &found);
    if (!objects->failed)
        *modules = found;
}

void modules_update(ModuleList *list, const Runtime *runtime, Memory *direct, Objects *objects)
{
    if (!interpreters_read(runtime, direct, &list->interpreters))
        return;
    vec_extend(&list->of, list->interpreters.count);
    list->of.count = list->interpreters.count;
    for (size_t at = 0; at < list->of.count; at++) {
        Modules *modules = &list->of.items[at];
        const InterpreterEntry *interpreter = &list->interpreters.items[at];
        if (modules->interpreter.address != interpreter->address ||
            modules->interpreter.id != interpreter->id)
            *modules = (Modules){0};
        modules->interpreter = *interpreter;
        update_one(modules, direct, objects);
    }
}

void modules_done(ModuleList *list)
{
    vec_done(&list->of);
    vec_done(&list->interpreters);
}
