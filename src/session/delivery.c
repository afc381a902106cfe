#include "session/delivery.h"

#include "cpython/opcodes.h"
#include "record/recording.h"

static bool open_baseline(Delivery *delivery, Error *error)
{
    if (!delivery->order.baseline)
        return error_set(error, "--%s needs a recording to compare with: make one with --binary",
                         delivery->order.format->name);
    Error cause;
    delivery->baseline_symbols = symbols_new(SYMBOLS_LARGEST_BYTES);
    delivery->baseline =
        recording_open(delivery->order.baseline, delivery->baseline_symbols, opcode_name, &cause);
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

bool delivery_write(Delivery *delivery, Source *source, const LensOptions *lens, Sources *sources,
                    Error *error)
{
    const Order *order = &delivery->order;
    Export export = {
        .source = source,
        .lens = *lens,
        .baseline = delivery->baseline,
        .read_source = sources_read_for_export,
        .read_source_context = sources,
        .uncompressed = order->uncompressed,
        .sort = order->sort,
        .limit = order->limit,
        .no_summary = order->no_summary,
    };
    export.lens.own_symbols = true;
    bool written = export_run(delivery->output, &export, error);
    delivery->why_empty = export.empty ? export_why_empty(&export) : NULL;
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
    if (delivery->baseline_symbols)
        symbols_free(delivery->baseline_symbols);
    *delivery = (Delivery){0};
}

void delivery_describe(const Delivery *delivery, Error *message)
{
    const char *advice =
        delivery->why_empty ? delivery->why_empty : delivery->order.format->open_with;
    error_set(message, "wrote %s%s%s", output_path(delivery->output), advice && *advice ? ": " : "",
              advice ? advice : "");
}
