#include "session/delivery.h"

#include "cpython/opcodes.h"
#include "export/heap_lines.h"
#include "record/recording.h"
#include "session/fingerprints.h"

static bool open_baseline(Delivery *delivery, Error *error)
{
    if (!delivery->order.baseline)
        return error_set(error, "--%s needs a recording to compare with: make one with --binary",
                         delivery->order.format->name);
    Error cause;
    delivery->baseline = recording_open(delivery->order.baseline, opcode_name, &cause);
    return delivery->baseline || error_set(error, "cannot use the baseline: %s", cause.text);
}

bool delivery_open(Delivery *delivery, const Order *order, pid_t pid, Error *error)
{
    *delivery = (Delivery){.order = *order};
    if (!order->format->needs_baseline || open_baseline(delivery, error))
        delivery->output = output_open(order->format, order->path, pid, error);
    if (delivery->output)
        return true;
    delivery_close(delivery);
    return false;
}

/* A recording, or the newest second of a run, may name files whose text the catalog lacks. */
static void keep_source_texts(Source *source, Sources *sources)
{
    Fingerprinter *fingerprinter = fingerprinter_new(sources, true);
    for (Segment *segment; (segment = source->next(source));)
        segment_release(segment); /* the recording's own fingerprints go first */
    source->rewind(source);
    for (Segment *segment; (segment = source->next(source)); segment_release(segment))
        fingerprinter_read(fingerprinter, segment);
    source->rewind(source);
    fingerprinter_free(fingerprinter);
}

bool delivery_write(Delivery *delivery, Source *source, const LensOptions *lens, Sources *sources,
                    Error *error)
{
    const Order *order = &delivery->order;
    source->run.with_source = order->with_source && order->format == &FORMAT_BINARY;
    if (source->run.with_source)
        keep_source_texts(source, sources);
    Source *lines = order->heap_lines ? heap_lines_source(source, error) : NULL;
    if (order->heap_lines && !lines)
        return false;
    Export export = {
        .source = lines ? lines : source,
        .lens = lines ? (LensOptions){.process = lens->process, .own_code = lens->own_code} : *lens,
        .baseline = delivery->baseline,
        .baseline_name = order->baseline,
        .read_source = sources_read,
        .read_source_context = sources,
        .uncompressed = order->uncompressed,
        .sort = order->sort,
        .limit = order->limit,
        .no_summary = order->no_summary,
    };
    export.lens.own_symbols = true;
    export.lens.own_leaves = order->format->ranks_leaves;
    bool written = export_run(delivery->output, &export, error);
    delivery->why_empty = export.empty ? export_why_empty(&export) : NULL;
    if (lines && export.empty)
        delivery->why_empty = "no page that was newly touched is still held";
    if (lines)
        lines->free(lines);
    delivery->damage = source->damage;
    if (delivery->baseline && !delivery->damage.text[0])
        delivery->damage = delivery->baseline->damage;
    return written;
}

void delivery_close(Delivery *delivery)
{
    output_close(delivery->output);
    if (delivery->baseline)
        delivery->baseline->free(delivery->baseline);
    *delivery = (Delivery){0};
}

void delivery_describe(const Delivery *delivery, Error *message)
{
    const char *advice =
        delivery->why_empty ? delivery->why_empty : delivery->order.format->open_with;
    error_set(message, "wrote %s%s%s", output_path(delivery->output), advice && *advice ? ": " : "",
              advice ? advice : "");
}
