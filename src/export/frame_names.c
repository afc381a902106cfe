#include "export/frame_names.h"

#include "export/rare_stacks.h"

const char *frame_names_function(const Symbols *symbols, const Function *function, Buffer *scratch)
{
    const char *name = symbols_string(symbols, function->name);
    if (function->kind != FRAME_TASK)
        return name;
    scratch->count = 0;
    buffer_format(scratch, "<task> %s", name);
    return buffer_text(scratch);
}

bool frame_names_fold_tasks(const Export *export)
{
    if (export->lens.fold_tasks)
        return true;
    Source *source = export->source;
    Lens *lens = lens_new(source->symbols, &export->lens);
    SET(ProcessTask) tasks = {0};
    for (Segment *segment;
         tasks.count <= UNFOLDED_TASK_LIMIT && (segment = source->next(source)) != NULL;) {
        lens_enter(lens, segment);
        for (Samples samples; tasks.count <= UNFOLDED_TASK_LIMIT && lens_next(lens, &samples);)
            if (samples.task)
                map_add(&tasks, (ProcessTask){process_key(&segment->process), samples.task});
        segment_release(segment);
        if (symbols_size_bytes(lens_symbols(lens)) >= SUMMED_SYMBOL_BYTES) {
            Projection unused = lens_renew_symbols(lens);
            projection_done(&unused);
        }
    }
    bool many = tasks.count > UNFOLDED_TASK_LIMIT;
    map_done(&tasks);
    lens_free(lens);
    source->rewind(source);
    return many;
}
