/* What the fuzzers of recordings share: whatever opens must keep the promises of a Segment, and
 * must go through a lens and an exporter. */
#pragma once

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/map.h"
#include "base/text.h"
#include "cpython/opcodes.h"
#include "export/destination.h"
#include "export/format.h"
#include "record/file.h"
#include "record/file_catalog.h"
#include "record/recording.h"

enum { MOST_EXPORTED_SAMPLES = 20000 }; /* a few bytes can rightly stand for millions */

static void require(bool promise)
{
    if (!promise)
        abort();
}

static void require_clean(const char *text)
{
    uint32_t character;
    for (size_t left = strlen(text), length; left; left -= length, text += length)
        require((length = text_decode(text, left, &character)) != 0);
}

/* Returns the number of samples. */
static uint64_t check_segment(const Segment *segment)
{
    const Symbols *symbols = segment->symbols;
    require(segment->start_ns >= 0 && segment->start_ns <= segment->end_ns);
    require_clean(segment->process.command);
    require_clean(segment->process.version);
    require_clean(segment->process.directory);
    require_clean(segment->capture.reason);
    for (size_t at = 0; at < segment->ticks.count; at++) {
        const Tick *tick = &segment->ticks.items[at];
        require(tick->weight_ns >= 0 && tick->time_ns <= segment->end_ns);
        require(tick->time_ns >= (at ? tick[-1].time_ns : segment->start_ns));
    }
    uint64_t sample_count = 0;
    for (size_t at = 0; at < segment->runs.count; at++) {
        const Run *run = &segment->runs.items[at];
        require(run->thread < segment->threads.count && run->stack < symbols_stack_count(symbols));
        require(run->tick_count &&
                (uint64_t)run->first_tick + run->tick_count <= segment->ticks.count);
        require(run->wait < symbols_wait_count(symbols));
        require(run->task == NO_INDEX || run->task < segment->tasks.count);
        require(run->task_depth <= symbols_stack(symbols, run->stack)->depth);
        require_clean(segment_text(segment, segment->threads.items[run->thread].name));
        sample_count += run->tick_count;
    }
    return sample_count;
}

static bool read_made_up_source(void *context, const ProcessInfo *process, const char *file,
                                Buffer *text, bool *may_differ, Error *why_not)
{
    (void)context, (void)process;
    *may_differ = strlen(file) % 3 == 0;
    text->count = 0;
    buffer_add_text(text, "def main():\n    work('é')\n");
    return strlen(file) % 2 || error_set(why_not, "it is missing");
}

static int lend_folder(void *fd, Error *error)
{
    (void)error;
    return *(int *)fd;
}

static void export_to_nowhere(const Format *format, Export *export, bool as_table)
{
    if (format->write_folder) {
        Destination destination = {.path = "/dev/shm/tachyon-top-fuzz", .is_folder = true};
        int fd = destination_begin(&destination);
        require(fd >= 0);
        format->write_folder(export, lend_folder, &fd, NULL);
        close(fd);
        destination_abandon(&destination);
    } else {
        FILE *out = fopen("/dev/null", "we");
        require(out);
        export->to_stdout = as_table;
        format->write(export, out, NULL);
        fclose(out);
    }
}

static Source *open_bytes(const void *bytes, size_t size_bytes)
{
    int fd = memfd_create("recording", MFD_CLOEXEC);
    require(file_write(fd, 0, bytes, size_bytes));
    return recording_open_fd(fd, "input", opcode_name, NULL);
}

static void replay_bytes(const void *bytes, size_t size_bytes)
{
    uint64_t choice = hash_bytes(0, bytes, size_bytes);
    Source *source = open_bytes(bytes, size_bytes);
    if (source) {
        source->run.files = file_catalog_new();
        source->run.with_source = true;
        uint64_t sample_count = 0;
        for (Segment *segment; (segment = source->next(source)); segment_release(segment))
            sample_count += check_segment(segment);
        for (StringId id = 0; id < symbols_string_count(source->symbols); id++)
            require_clean(symbols_string(source->symbols, id));
        source->rewind(source);
        Export export = {
            .source = source,
            .lens = {.mode = choice & 1 << 8 ? MODE_WALL : (Mode)((choice >> 9) % MODE_COUNT),
                     .async = (AsyncMode)((choice >> 16) % 3),
                     .hide_gc = choice & 1 << 12,
                     .own_symbols = true},
            .baseline = open_bytes(bytes, size_bytes),
            .read_source = read_made_up_source,
        };
        if (sample_count && sample_count <= MOST_EXPORTED_SAMPLES)
            export_to_nowhere(FORMATS[choice % 251 % FORMAT_COUNT], &export, choice & 1 << 13);
        export.baseline->free(export.baseline);
        file_catalog_free(source->run.files);
        source->free(source);
    }
}
