/* A .ttop made from the history or from another recording. Of the lens, the process, the thread and
 * the window leave samples out, and the rest becomes the defaults of a replay. */
#include "export/excerpt.h"
#include "export/format.h"
#include "record/writer.h"

static void flush(Buffer *bytes, FILE *out)
{
    fwrite(bytes->items, 1, bytes->count, out);
    bytes->count = 0;
}

static bool write_binary(const Export *export, FILE *out, Error *error)
{
    Source *source = export->source;
    RunInfo run = source->run;
    run.mode = export->lens.mode;
    run.async = export->lens.async;
    run.hide_gc = export->lens.hide_gc;
    run.main_thread = export->lens.main_thread;

    Buffer bytes = {0};
    Writer *writer = writer_start(&run, !export->uncompressed, &bytes);
    bool fits = true;
    for (Segment *segment; fits && !ferror(out) && (segment = source->next(source));) {
        Segment *excerpt = excerpt_of(segment, &export->lens);
        fits = !excerpt || writer_add(writer, excerpt, &bytes);
        segment_release(excerpt);
        flush(&bytes, out);
        segment_release(segment);
    }
    writer_finish(writer, 0, &bytes);
    flush(&bytes, out);
    vec_done(&bytes);
    return fits || error_set(error, "a second of this run is over the limits of a recording (see "
                                    "tachyon-top(5)): lower the sampling rate");
}

const Format FORMAT_BINARY = {
    .name = "binary",
    .stem = "binary",
    .extension = "ttop",
    .summary = "a recording, to browse or convert later",
    .open_with = "open it with tachyon-top replay --live",
    .is_binary = true,
    .uses_source = true,
    .write = write_binary,
};
