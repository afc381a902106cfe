/* A pprof profile: samples summed by stack and by their process, thread and task. */
#include <inttypes.h>

#include "base/map.h"
#include "export/naming.h"
#include "export/protobuf.h"

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME_NS = 9,
    PROFILE_DURATION_NS = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_DEFAULT_SAMPLE_TYPE = 14,
};
enum { VALUE_TYPE_NAME = 1, VALUE_TYPE_UNIT = 2 };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2, SAMPLE_LABEL = 3 };
enum { LABEL_KEY = 1, LABEL_TEXT = 2 };
enum { MAPPING_ID = 1, MAPPING_FILE = 5, MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_LINES = 9 };
enum { LOCATION_ID = 1, LOCATION_MAPPING = 2, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum { FUNCTION_ID = 1, FUNCTION_NAME = 2, FUNCTION_FILE = 4, FUNCTION_FIRST_LINE = 5 };

enum { THE_MAPPING = 1, FLUSH_BYTES = 64 << 10 };

typedef struct {
    StringId command, pid, tid, name;
} ThreadLabels;

typedef struct {
    uint32_t thread; /* an index into `threads` */
    StringId task;
    StackId stack;
    uint64_t count, time_ns, waiting_ns;
} Sum;

typedef struct {
    const Export *export;
    const Symbols *symbols;
    Symbols *strings; /* the profile's table of strings; its ids are pprof's too */
    VEC(ThreadLabels) threads;
    VEC(Sum) sums;
    Map thread_numbers, sum_numbers;
    int64_t start_ns, end_ns;
    bool folds_tasks, has_waiting;
    Buffer bytes, scratch;
    FILE *out;
} Pprof;

static StringId string_of(Pprof *pprof, const char *text)
{
    return symbols_intern_string(pprof->strings, text);
}

static StringId string_of_id(Pprof *pprof, uint64_t id)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, id);
    return id ? string_of(pprof, text) : 0;
}

static uint32_t thread_of(Pprof *pprof, const ProcessInfo *process, const Samples *samples)
{
    uint32_t pid = (uint32_t)process->pid;
    uint64_t *number = map_slot(&pprof->thread_numbers, hash_word(pid, samples->thread->tid));
    if (!*number) {
        vec_push(&pprof->threads, (ThreadLabels){.command = string_of(pprof, process->command),
                                                 .pid = string_of_id(pprof, pid),
                                                 .tid = string_of_id(pprof, samples->thread->tid)});
        *number = pprof->threads.count;
    }
    if (*samples->thread_name)
        pprof->threads.items[*number - 1].name = string_of(pprof, samples->thread_name);
    return (uint32_t)(*number - 1);
}

static void add_samples(Pprof *pprof, const ProcessInfo *process, const Samples *samples)
{
    const char *task = pprof->folds_tasks
                           ? name_without_numbers(samples->task_name, &pprof->scratch)
                           : samples->task_name;
    Sum key = {.thread = thread_of(pprof, process, samples),
               .task = string_of(pprof, task),
               .stack = samples->stack};
    uint64_t *number =
        map_slot(&pprof->sum_numbers, hash_word(pair_key(key.thread, key.task), key.stack));
    if (!*number) {
        vec_push(&pprof->sums, key);
        *number = pprof->sums.count;
    }
    Sum *sum = &pprof->sums.items[*number - 1];
    if (samples->waiting) {
        sum->waiting_ns += (uint64_t)samples->weight_ns;
    } else {
        sum->count += samples->count;
        sum->time_ns += (uint64_t)samples->weight_ns;
    }
    pprof->start_ns = MIN(pprof->start_ns, samples->ticks->time_ns - samples->ticks->weight_ns);
    pprof->end_ns = MAX(pprof->end_ns, samples->ticks[samples->count - 1].time_ns);
}

static void flush(Pprof *pprof, size_t least_bytes)
{
    if (pprof->bytes.count < least_bytes)
        return;
    fwrite(pprof->bytes.items, 1, pprof->bytes.count, pprof->out);
    pprof->bytes.count = 0;
}

static void add_value_type(Pprof *pprof, uint32_t field, const char *name, const char *unit)
{
    size_t begun = proto_begin(&pprof->bytes, field);
    proto_add_number(&pprof->bytes, VALUE_TYPE_NAME, string_of(pprof, name));
    proto_add_number(&pprof->bytes, VALUE_TYPE_UNIT, string_of(pprof, unit));
    proto_end(&pprof->bytes, begun);
}

static void add_header(Pprof *pprof)
{
    Buffer *out = &pprof->bytes;
    const RunInfo *run = &pprof->export->source->run;
    const char *mode = MODE_NAMES[pprof->export->lens.mode];
    add_value_type(pprof, PROFILE_SAMPLE_TYPE, "samples", "count");
    add_value_type(pprof, PROFILE_SAMPLE_TYPE, mode, "nanoseconds");
    if (pprof->has_waiting)
        add_value_type(pprof, PROFILE_SAMPLE_TYPE, "waiting", "nanoseconds");
    proto_add_number(out, PROFILE_DEFAULT_SAMPLE_TYPE, string_of(pprof, mode));
    add_value_type(pprof, PROFILE_PERIOD_TYPE, mode, "nanoseconds");
    proto_add_number(out, PROFILE_PERIOD, (uint64_t)run->interval_ns);
    int64_t start_ns = MAX(MIN(pprof->start_ns, pprof->end_ns), 0);
    if (run->start_wall_ns)
        proto_add_number(out, PROFILE_TIME_NS, (uint64_t)run->start_wall_ns + (uint64_t)start_ns);
    proto_add_number(out, PROFILE_DURATION_NS, (uint64_t)(pprof->end_ns - start_ns));

    /* It tells readers that there is nothing left to symbolize. */
    size_t mapping = proto_begin(out, PROFILE_MAPPING);
    proto_add_number(out, MAPPING_ID, THE_MAPPING);
    proto_add_number(out, MAPPING_FILE, string_of(pprof, "python"));
    for (uint32_t field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_LINES; field++)
        proto_add_number(out, field, true);
    proto_end(out, mapping);
}

static void add_label(Pprof *pprof, const char *key, StringId text)
{
    if (!text)
        return;
    size_t label = proto_begin(&pprof->bytes, SAMPLE_LABEL);
    proto_add_number(&pprof->bytes, LABEL_KEY, string_of(pprof, key));
    proto_add_number(&pprof->bytes, LABEL_TEXT, text);
    proto_end(&pprof->bytes, label);
}

static void add_sum(Pprof *pprof, const Sum *sum)
{
    Buffer *out = &pprof->bytes;
    size_t sample = proto_begin(out, PROFILE_SAMPLE);
    size_t locations = proto_begin(out, SAMPLE_LOCATIONS);
    for (StackId id = sum->stack; id; id = symbols_stack(pprof->symbols, id)->parent)
        buffer_add_varint(out, symbols_stack(pprof->symbols, id)->frame);
    proto_end(out, locations);
    size_t values = proto_begin(out, SAMPLE_VALUES);
    buffer_add_varint(out, sum->count);
    buffer_add_varint(out, sum->time_ns);
    if (pprof->has_waiting)
        buffer_add_varint(out, sum->waiting_ns);
    proto_end(out, values);
    const ThreadLabels *thread = &pprof->threads.items[sum->thread];
    add_label(pprof, "process", thread->command);
    add_label(pprof, "pid", thread->pid);
    add_label(pprof, "thread", thread->name);
    add_label(pprof, "tid", thread->tid);
    add_label(pprof, "task", sum->task);
    proto_end(out, sample);
}

static void add_location(Pprof *pprof, FrameId id)
{
    Buffer *out = &pprof->bytes;
    const Frame *frame = symbols_frame(pprof->symbols, id);
    size_t location = proto_begin(out, PROFILE_LOCATION);
    proto_add_number(out, LOCATION_ID, id);
    proto_add_number(out, LOCATION_MAPPING, THE_MAPPING);
    size_t line = proto_begin(out, LOCATION_LINE);
    proto_add_number(out, LINE_FUNCTION, frame->function);
    proto_add_number(out, LINE_NUMBER, (uint64_t)MAX(frame->line, 0));
    proto_end(out, line);
    proto_end(out, location);
}

/* It has no system name: given one, pprof takes "<module>" for C++ and strips it. */
static void add_function(Pprof *pprof, FunctionId id)
{
    Buffer *out = &pprof->bytes;
    const Function *function = symbols_function(pprof->symbols, id);
    size_t begun = proto_begin(out, PROFILE_FUNCTION);
    proto_add_number(out, FUNCTION_ID, id);
    proto_add_number(out, FUNCTION_NAME,
                     string_of(pprof, naming_function(pprof->symbols, function, &pprof->scratch)));
    proto_add_number(out, FUNCTION_FILE,
                     string_of(pprof, symbols_string(pprof->symbols, function->file)));
    proto_add_number(out, FUNCTION_FIRST_LINE, (uint64_t)MAX(function->first_line, 0));
    proto_end(out, begun);
}

static void write_profile(Pprof *pprof)
{
    add_header(pprof);
    for (size_t at = 0; at < pprof->sums.count; at++) {
        add_sum(pprof, &pprof->sums.items[at]);
        flush(pprof, FLUSH_BYTES);
    }
    for (FrameId id = 1; id < symbols_frame_count(pprof->symbols); id++)
        add_location(pprof, id);
    for (FunctionId id = 1; id < symbols_function_count(pprof->symbols); id++)
        add_function(pprof, id);
    for (StringId id = 0; id < symbols_string_count(pprof->strings); id++)
        proto_add_text(&pprof->bytes, PROFILE_STRING, symbols_string(pprof->strings, id));
    flush(pprof, 0);
}

static bool write_pprof(const Export *export, FILE *out, Error *error)
{
    (void)error;
    Source *source = export->source;
    LensOptions options = export->lens;
    options.fold_tasks = naming_folds_tasks(export);
    Lens *lens = lens_new(source->symbols, &options);
    Pprof pprof = {
        .export = export,
        .symbols = lens_symbols(lens),
        .strings = symbols_new(SYMBOLS_LARGEST_BYTES),
        .start_ns = INT64_MAX,
        .folds_tasks = options.fold_tasks,
        .has_waiting = options.async == ASYNC_ALL && options.mode == MODE_WALL,
        .out = out,
    };
    for (Segment *segment; (segment = source->next(source)) != NULL; segment_release(segment)) {
        lens_enter(lens, segment);
        for (Samples samples; lens_next(lens, &samples);)
            if (samples.stack)
                add_samples(&pprof, &segment->process, &samples);
    }
    write_profile(&pprof);

    symbols_free(pprof.strings);
    vec_done(&pprof.threads);
    vec_done(&pprof.sums);
    map_done(&pprof.thread_numbers);
    map_done(&pprof.sum_numbers);
    vec_done(&pprof.bytes);
    vec_done(&pprof.scratch);
    lens_free(lens);
    return true;
}

const Format FORMAT_PPROF = {
    .name = "pprof",
    .stem = "pprof",
    .extension = "pb.gz",
    .summary = "a profile for pprof, Pyroscope or Parca",
    .open_with = "open it with go tool pprof",
    .is_binary = true,
    .is_gzipped = true,
    .write = write_pprof,
};
