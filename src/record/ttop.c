/* A .ttop as a Source: it joins the chunks up, and keeps account of what is missing. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/map.h"
#include "base/text.h"
#include "record/columns.h"
#include "record/decoder.h"
#include "record/file.h"
#include "record/readers.h"

typedef struct {
    int64_t end_ns;
    Census *census; /* owned: its latest */
} Process;

/* What one pass has met so far. */
typedef struct {
    VEC(Process) processes;
    Map process_numbers; /* by pid: one more than an index */
    int64_t weight_ns, end_ns;
    uint64_t segment_count;
    bool ended;
} Pass;

typedef struct {
    Source source;
    char *name;
    ChunkReader chunks;
    Pass pass;
} TtopSource;

static Process *process_of(Pass *pass, int32_t pid)
{
    uint64_t *number = map_slot(&pass->process_numbers, (uint32_t)pid);
    if (!*number) {
        vec_push(&pass->processes, (Process){0});
        *number = pass->processes.count;
    }
    return &pass->processes.items[*number - 1];
}

static Segment *take_segment(TtopSource *self, Chunk *chunk)
{
    Decoded decoded = decode_segment(chunk, self->source.symbols);
    Segment *segment = decoded.segment;
    if (!segment)
        return NULL;
    Pass *pass = &self->pass;
    Process *process = process_of(pass, segment->process.pid);
    if (segment->start_ns < process->end_ns ||
        decoded.weight_ns > RECORDED_WEIGHT_LIMIT_NS - pass->weight_ns ||
        segment->own_cpu_ns > RECORDED_WEIGHT_LIMIT_NS - pass->weight_ns - decoded.weight_ns) {
        segment_release(segment);
        return NULL;
    }
    if (decoded.follows_earlier)
        segment->earlier_census = census_retain(process->census);
    census_release(process->census);
    process->census = segment->is_last ? NULL : census_retain(segment_latest_census(segment));
    process->end_ns = segment->end_ns;
    pass->end_ns = MAX(pass->end_ns, segment->end_ns);
    pass->weight_ns += decoded.weight_ns + segment->own_cpu_ns;
    pass->segment_count++;
    return segment;
}

static void report_end(TtopSource *self, uint64_t written_count, uint64_t lost_count)
{
    Error *damage = &self->source.damage;
    uint64_t read_count = self->pass.segment_count;
    if (read_count < written_count)
        error_set(damage,
                  "%.500s is damaged: %s of its %s chunks, each about a second of one process, "
                  "could not be read; the rest is whole",
                  self->name, text_count(written_count - read_count).text,
                  text_count(written_count).text);
    else if (lost_count)
        error_set(damage,
                  "%.500s lacks %s chunks, each about a second of one process, that could not be "
                  "written at the time; the rest is whole",
                  self->name, text_count(lost_count).text);
    else if (self->chunks.offset < self->chunks.size_bytes)
        error_set(damage, "%.500s has %s bytes after the recording's end, which were left unread",
                  self->name, text_count(self->chunks.size_bytes - self->chunks.offset).text);
    else if (self->chunks.skipped_bytes)
        error_set(damage, "%.500s is damaged in %s bytes, but none of its samples is lost",
                  self->name, text_count(self->chunks.skipped_bytes).text);
}

static void report_cut(TtopSource *self)
{
    uint64_t skipped_bytes = self->chunks.skipped_bytes;
    char skipped[80] = "";
    if (skipped_bytes)
        snprintf(skipped, sizeof skipped, ", and %s incomplete or damaged bytes were left out",
                 text_count(skipped_bytes).text);
    error_set(&self->source.damage,
              "%.500s is cut short (its writer was killed, ran out of space or is still running, "
              "or a copy is incomplete): what is whole was read, up to %s%s",
              self->name, text_duration(self->pass.end_ns).text, skipped);
}

static bool is_of_this_run(const TtopSource *self, Chunk *chunk)
{
    RunInfo run;
    return decode_run_info(chunk, &run) && run.start_wall_ns == self->source.run.start_wall_ns &&
           run.pid == self->source.run.pid;
}

/* False for a chunk that is not sound. */
static bool take_chunk(TtopSource *self, Chunk *chunk, Segment **segment)
{
    if (!is_of_this_run(self, chunk))
        return false;
    if (chunk->kind == CHUNK_SEGMENT) {
        *segment = take_segment(self, chunk);
        return *segment;
    }
    if (chunk->kind == CHUNK_END) {
        uint64_t written_count;
        uint64_t lost_count;
        if (!decode_end(chunk, &written_count, &lost_count))
            return false;
        self->pass.ended = true;
        report_end(self, written_count, lost_count);
    }
    return true;
}

static Segment *next_segment(Source *source)
{
    TtopSource *self = (TtopSource *)source;
    Segment *segment = NULL;
    for (Chunk chunk; !segment && !self->pass.ended;) {
        if (!chunk_read(&self->chunks, &chunk)) {
            self->pass.ended = true;
            report_cut(self);
        } else if (!take_chunk(self, &chunk, &segment)) {
            self->chunks.skipped_bytes += chunk.file_bytes;
        }
    }
    source->progress_permille = (unsigned)(1000 * self->chunks.offset / self->chunks.size_bytes);
    return segment;
}

static void rewind_segments(Source *source)
{
    TtopSource *self = (TtopSource *)source;
    for (size_t at = 0; at < self->pass.processes.count; at++)
        census_release(self->pass.processes.items[at].census);
    vec_done(&self->pass.processes);
    map_done(&self->pass.process_numbers);
    self->pass = (Pass){0};
    self->chunks.offset = TTOP_HEADER_BYTES;
    self->chunks.skipped_bytes = 0;
}

static void free_segments(Source *source)
{
    TtopSource *self = (TtopSource *)source;
    rewind_segments(source);
    close(self->chunks.fd);
    chunk_reader_done(&self->chunks);
    free(self->name);
    free(self);
}

static bool check_header(const Input *input, Error *error)
{
    char header[TTOP_HEADER_BYTES];
    if (!file_read(input->fd, 0, header, sizeof header))
        return error_set(error, "%.500s is cut short within its header, and holds no samples",
                         input->name);
    if (memcmp(header, TTOP_SIGNATURE, TTOP_SIGNATURE_BYTES) != 0)
        return error_set(error,
                         "%.500s is a recording that was copied as text, which changed its "
                         "line ends: copy it again as a binary file",
                         input->name);
    Cursor cursor = cursor_over(header + TTOP_SIGNATURE_BYTES, sizeof(uint32_t));
    uint32_t version = cursor_u32(&cursor);
    if (version > TTOP_VERSION)
        return error_set(error,
                         "%.500s is a recording of format %" PRIu32 ", which is newer than "
                         "format %d that this tachyon-top reads: use a newer tachyon-top",
                         input->name, version, TTOP_VERSION);
    return true;
}

static bool find_run_info(const Input *input, RunInfo *run, Error *error)
{
    ChunkReader chunks = {
        .fd = input->fd, .size_bytes = input->size_bytes, .offset = TTOP_HEADER_BYTES};
    bool found = false;
    for (Chunk chunk; !found && chunk_read(&chunks, &chunk);)
        found = decode_run_info(&chunk, run);
    chunk_reader_done(&chunks);
    return found ||
           error_set(error, "%.500s is cut short or damaged: no part of it is whole", input->name);
}

Source *ttop_open(const Input *input, Symbols *symbols, Error *error)
{
    RunInfo run;
    if (!check_header(input, error) || !find_run_info(input, &run, error))
        return NULL;
    TtopSource *self = alloc_zeroed(1, sizeof *self);
    self->source.run = run;
    self->source.symbols = symbols;
    self->source.next = next_segment;
    self->source.rewind = rewind_segments;
    self->source.free = free_segments;
    self->name = alloc_string(input->name);
    self->chunks = (ChunkReader){.fd = input->fd, .size_bytes = input->size_bytes};
    rewind_segments(&self->source);
    return &self->source;
}
