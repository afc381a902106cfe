/* A .ttop as a Source: it joins the chunks up, and keeps account of what is missing. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/map.h"
#include "base/secrets.h"
#include "base/text.h"
#include "model/projection.h"
#include "record/columns.h"
#include "record/decoder.h"
#include "record/file.h"
#include "record/file_versions.h"
#include "record/readers.h"
#include "record/seek.h"

enum { FULL_SYMBOL_BYTES = 16 << 20 };

typedef struct {
    int64_t end_ns;
    Census *census; /* owned: its latest */
} Process;

/* What one pass has met so far. */
typedef struct {
    MAP(int32_t, Process) processes; /* by pid */
    int64_t weight_ns, end_ns;
    uint64_t segment_count;
    bool ended, has_earlier_files;
} Pass;

typedef struct {
    Source source;
    char *name;
    uint32_t version;
    Symbols *symbols; /* owned: for the next segment */
    ChunkReader chunks;
    uint64_t first_offset;
    int64_t shift_ns;
    Pass pass;
} TtopSource;

/* Chunks stand alone, so a full table can be left to the segments that use it. */
static void replace_full_symbols(TtopSource *self)
{
    if (symbols_size_bytes(self->symbols) < FULL_SYMBOL_BYTES)
        return;
    Projection projection = {0};
    Symbols *next = symbols_new_roomy(FULL_SYMBOL_BYTES);
    projection_aim(&projection, self->symbols, next);
    for (size_t at = 0; at < self->pass.processes.count; at++) {
        Census **census = &self->pass.processes.items[at].value.census;
        Census *old = *census;
        *census = old ? projection_census(&projection, old) : NULL;
        census_release(old);
    }
    projection_done(&projection);
    symbols_free(self->symbols);
    self->symbols = next;
}

/* The chunks of source files that a seek has passed over. Each names the one before it. */
static void take_earlier_files(TtopSource *self, uint64_t offset)
{
    ChunkReader reader = {.fd = self->chunks.fd, .size_bytes = self->chunks.size_bytes};
    VEC(uint64_t) offsets = {0};
    Chunk chunk;
    for (uint64_t limit = self->chunks.offset; offset && offset < limit;) {
        limit = reader.offset = offset;
        if (!chunk_read(&reader, &chunk) || chunk.kind != CHUNK_FILES)
            break;
        vec_push(&offsets, offset);
        chunk_next_part(&chunk);
        chunk_next_part(&chunk);
        Cursor link = chunk_next_part(&chunk);
        offset = cursor_varint(&link);
    }
    while (offsets.count) {
        reader.offset = offsets.items[--offsets.count];
        if (chunk_read(&reader, &chunk) && !chunk_next_part(&chunk).failed)
            file_versions_decode(chunk_next_part(&chunk), self->source.run.files);
    }
    vec_done(&offsets);
    chunk_reader_done(&reader);
}

static void mask_command(ProcessInfo *process)
{
    Buffer masked = {0};
    secret_add_masked(&masked, process->command);
    text_copy_clean(process->command, sizeof process->command, buffer_text(&masked));
    vec_done(&masked);
}

static Segment *take_segment(TtopSource *self, Chunk *chunk)
{
    replace_full_symbols(self);
    Decoded decoded = decode_segment(chunk, self->symbols);
    Segment *segment = decoded.segment;
    if (!segment)
        return NULL;
    Pass *pass = &self->pass;
    if (!pass->has_earlier_files && self->source.run.files)
        take_earlier_files(self, decoded.files_offset);
    pass->has_earlier_files = true;
    if (self->version == 1) /* whose writer masked nothing */
        mask_command(&segment->process);
    if (self->shift_ns)
        segment_shift(segment, self->shift_ns);
    Process *process = map_slot(&pass->processes, segment->process.pid);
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

/* For a reading of part of the file, which cannot count the chunks that it has lost. */
static void report_skipped(TtopSource *self)
{
    error_set(&self->source.damage, "%.500s is damaged: %s bytes could not be read", self->name,
              text_count(self->chunks.skipped_bytes).text);
}

static void report_end(TtopSource *self, uint64_t written_count, uint64_t lost_count)
{
    Error *damage = &self->source.damage;
    uint64_t read_count = self->pass.segment_count;
    if (read_count < written_count && self->first_offset == TTOP_HEADER_BYTES)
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
    else if (self->chunks.skipped_bytes && read_count < written_count)
        report_skipped(self);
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
    if (chunk->kind == CHUNK_FILES && self->source.run.files)
        return file_versions_decode(chunk_next_part(chunk), self->source.run.files);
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
    if (!self->pass.ended && self->chunks.skipped_bytes)
        report_skipped(self);
    source->progress_permille = (unsigned)(1000 * self->chunks.offset / self->chunks.size_bytes);
    return segment;
}

static void rewind_segments(Source *source)
{
    TtopSource *self = (TtopSource *)source;
    for (size_t at = 0; at < self->pass.processes.count; at++)
        census_release(self->pass.processes.items[at].value.census);
    map_done(&self->pass.processes);
    self->pass = (Pass){0};
    self->chunks.offset = self->first_offset;
    self->chunks.skipped_bytes = 0;
}

static void free_segments(Source *source)
{
    TtopSource *self = (TtopSource *)source;
    rewind_segments(source);
    close(self->chunks.fd);
    chunk_reader_done(&self->chunks);
    symbols_free(self->symbols);
    symbols_free(source->symbols);
    free(self->name);
    free(self);
}

static bool check_header(const Input *input, uint32_t *version, Error *error)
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
    *version = cursor_u32(&cursor);
    if (*version > TTOP_VERSION)
        return error_set(error,
                         "%.500s is a recording of format %" PRIu32 ", which is newer than "
                         "format %d that this tachyon-top reads: use a newer tachyon-top",
                         input->name, *version, TTOP_VERSION);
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

Source *ttop_open(const Input *input, Error *error)
{
    RunInfo run;
    uint32_t version = 0;
    if (!check_header(input, &version, error) || !find_run_info(input, &run, error))
        return NULL;
    TtopSource *self = alloc_zeroed(1, sizeof *self);
    self->source.run = run;
    self->version = version;
    self->symbols = symbols_new_roomy(FULL_SYMBOL_BYTES);
    self->source.symbols = symbols_retain(self->symbols);
    self->source.next = next_segment;
    self->source.rewind = rewind_segments;
    self->source.free = free_segments;
    self->name = alloc_string(input->name);
    self->chunks = (ChunkReader){.fd = input->fd, .size_bytes = input->size_bytes};
    self->first_offset = TTOP_HEADER_BYTES;
    rewind_segments(&self->source);
    return &self->source;
}

void ttop_find_extent(Source *source, int64_t *start_ns, int64_t *end_ns)
{
    seek_extent(&((TtopSource *)source)->chunks, start_ns, end_ns);
}

void ttop_aim(Source *source, int64_t shift_ns, int64_t from_ns)
{
    TtopSource *self = (TtopSource *)source;
    self->shift_ns = shift_ns;
    if (from_ns)
        self->first_offset = seek_time(&self->chunks, from_ns - shift_ns);
    rewind_segments(source);
}
