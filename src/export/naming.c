#include "export/naming.h"

#include "base/map.h"

const char *naming_function(const Symbols *symbols, const Function *function, Buffer *scratch)
{
    const char *name = symbols_string(symbols, function->name);
    if (function->kind != FRAME_TASK)
        return name;
    scratch->count = 0;
    buffer_format(scratch, "<task> %s", name);
    return buffer_text(scratch);
}

bool naming_folds_tasks(const Export *export)
{
    if (export->lens.fold_tasks)
        return true;
    Source *source = export->source;
    Lens *lens = lens_new(source->symbols, &export->lens);
    Map tasks = {0};
    for (Segment *segment;
         tasks.count <= NAMING_TASKS_APART && (segment = source->next(source)) != NULL;) {
        lens_enter(lens, segment);
        for (Samples samples; tasks.count <= NAMING_TASKS_APART && lens_next(lens, &samples);)
            if (samples.task)
                map_slot(&tasks, hash_word((uint32_t)segment->process.pid, samples.task));
        segment_release(segment);
    }
    bool many = tasks.count > NAMING_TASKS_APART;
    map_done(&tasks);
    lens_free(lens);
    source->rewind(source);
    return many;
}
