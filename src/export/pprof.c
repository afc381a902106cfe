/* A pprof profile: samples summed by stack and by their process, thread and task. */
#include <inttypes.h>
#include <string.h>

#include "base/map.h"
#include "export/frame_names.h"
#include "export/pid_labels.h"
#include "export/protobuf.h"
#include "export/rare_stacks.h"
#include "export/sample_counts.h"
#include "model/wait_text.h"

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
enum {
    MAPPING_ID = 1,
    MAPPING_START = 2,
    MAPPING_LIMIT = 3,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_INLINED_CALLS = 10
};
enum { LOCATION_ID = 1, LOCATION_MAPPING = 2, LOCATION_ADDRESS = 3, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum { FUNCTION_ID = 1, FUNCTION_NAME = 2, FUNCTION_FILE = 4, FUNCTION_FIRST_LINE = 5 };

enum { PYTHON_MAPPING = 1, FLUSH_BYTES = 64 << 10 }; /* the modules' mappings follow Python's */

typedef struct {
    StringId command, pid, tid, name;
} ThreadLabels;

typedef struct MAP_KEY {
    ProcessKey process;
    ThreadId tid;
} LabelledThread;

typedef struct MAP_KEY {
    uint32_t thread; /* a position in `threads` */
    StringId task;
    StackId stack;
    StringId wait, wait_kind;
} SumKey;

typedef struct {
    uint64_t intervals_us, time_ns, waiting_ns;
} Sum;

typedef MAP(SumKey, Sum) Sums;

/* pprof merges functions of one name, so where several share one, each takes the first of these
 * that is its alone: main (shop/app.py), main (/srv/shop/app.py), main (/srv/shop/app.py:12). */
typedef enum { NAME_ALONE, NAME_WITH_FOLDER, NAME_WITH_PATH, NAME_WITH_LINE } NameDetail;

typedef struct {
    unsigned of[NAME_WITH_LINE];
} NameCounts;

typedef struct {
    const Export *export;
    const Symbols *symbols;
    Symbols *strings; /* the profile's table of strings; its ids are pprof's too */
    MAP(LabelledThread, ThreadLabels) threads;
    MAP(ProcessKey, StringId) pids;
    PidCounts pid_counts;
    Sums sums;
    MAP(const char *, NameCounts) name_counts; /* how many functions could go by each name */
    uint64_t shortest_us;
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

static StringId pid_of(Pprof *pprof, const ProcessInfo *process)
{
    StringId *pid = map_slot(&pprof->pids, process_key(process));
    if (!*pid && process->pid)
        *pid = string_of(pprof, pid_label_next(&pprof->pid_counts, process->pid).text);
    return *pid;
}

static uint32_t thread_of(Pprof *pprof, const ProcessInfo *process, const Samples *samples)
{
    size_t known = pprof->threads.count;
    uint32_t number =
        map_number(&pprof->threads, (LabelledThread){process_key(process), samples->thread->tid});
    ThreadLabels *labels = &pprof->threads.items[number].value;
    if (number == known)
        *labels = (ThreadLabels){.command = string_of(pprof, process->command),
                                 .pid = pid_of(pprof, process),
                                 .tid = string_of_id(pprof, samples->thread->tid)};
    if (*samples->thread_name)
        labels->name = string_of(pprof, samples->thread_name);
    return number;
}

static void add_samples(Pprof *pprof, const Segment *segment, const Samples *samples)
{
    const char *task = pprof->folds_tasks
                           ? name_without_numbers(samples->task_name, &pprof->scratch)
                           : samples->task_name;
    SumKey key = {.thread = thread_of(pprof, &segment->process, samples),
                  .task = string_of(pprof, task),
                  .stack = samples->stack};
    if (samples->wait) {
        const Wait *wait = symbols_wait(pprof->symbols, samples->wait);
        pprof->scratch.count = 0;
        wait_add_text(&pprof->scratch, pprof->symbols, wait);
        key.wait = string_of(pprof, buffer_text(&pprof->scratch));
        key.wait_kind =
            string_of(pprof, wait->flags & WAIT_IDLE ? "idle" : WAIT_KIND_NAMES[wait->kind]);
    }
    Sum *sum = map_slot(&pprof->sums, key);
    uint64_t interval_us = sample_interval_us(pprof->export->source, segment);
    pprof->shortest_us = MIN(pprof->shortest_us, interval_us);
    if (samples->waiting) {
        sum->waiting_ns += (uint64_t)samples->weight_ns;
    } else {
        sum->intervals_us += samples->count * interval_us;
        sum->time_ns += (uint64_t)samples->weight_ns;
    }
    pprof->start_ns = MIN(pprof->start_ns, samples->ticks->time_ns - samples->ticks->weight_ns);
    pprof->end_ns = MAX(pprof->end_ns, samples->ticks[samples->count - 1].time_ns);
}

static void make_room(Pprof *pprof, Lens *lens)
{
    StackMove *moves = rare_stacks_begin(lens);
    if (!moves)
        return;
    Sums old = pprof->sums;
    for (size_t at = 0; at < old.count; at++)
        rare_stacks_weigh(moves, old.items[at].key.stack,
                          (int64_t)(old.items[at].value.time_ns + old.items[at].value.waiting_ns));
    rare_stacks_cut(lens, moves);
    pprof->symbols = lens_symbols(lens);
    pprof->sums = (Sums){0};
    for (size_t at = 0; at < old.count; at++) {
        SumKey key = old.items[at].key;
        key.stack = moves[key.stack].to;
        Sum *sum = map_slot(&pprof->sums, key);
        sum->intervals_us += old.items[at].value.intervals_us;
        sum->time_ns += old.items[at].value.time_ns;
        sum->waiting_ns += old.items[at].value.waiting_ns;
    }
    map_done(&old);
    free(moves);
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
    if (run->weighs_bytes) {
        add_value_type(pprof, PROFILE_SAMPLE_TYPE, "inuse_space", "bytes");
        if (run->start_wall_ns)
            proto_add_number(out, PROFILE_TIME_NS, (uint64_t)(run->start_wall_ns + pprof->end_ns));
        return;
    }
    add_value_type(pprof, PROFILE_SAMPLE_TYPE, "samples", "count");
    add_value_type(pprof, PROFILE_SAMPLE_TYPE, mode, "nanoseconds");
    if (pprof->has_waiting)
        add_value_type(pprof, PROFILE_SAMPLE_TYPE, "waiting", "nanoseconds");
    proto_add_number(out, PROFILE_DEFAULT_SAMPLE_TYPE, string_of(pprof, mode));
    add_value_type(pprof, PROFILE_PERIOD_TYPE, mode, "nanoseconds");
    proto_add_number(out, PROFILE_PERIOD,
                     pprof->sums.count ? pprof->shortest_us * NS_PER_US
                                       : (uint64_t)run->interval_ns);
    int64_t start_ns = MAX(MIN(pprof->start_ns, pprof->end_ns), 0);
    if (run->start_wall_ns)
        proto_add_number(out, PROFILE_TIME_NS, (uint64_t)run->start_wall_ns + (uint64_t)start_ns);
    proto_add_number(out, PROFILE_DURATION_NS, (uint64_t)(pprof->end_ns - start_ns));
}

/* Processes load a module at different addresses, so each module is given a range of its own. */
static uint64_t mapping_start(ModuleId module)
{
    return (uint64_t)module << 32;
}

/* Module 0 stands for Python. The flags tell readers that there is nothing left to symbolize. */
static void add_mapping(Pprof *pprof, ModuleId id)
{
    Buffer *out = &pprof->bytes;
    const Module *module = symbols_module(pprof->symbols, id);
    size_t mapping = proto_begin(out, PROFILE_MAPPING);
    proto_add_number(out, MAPPING_ID, PYTHON_MAPPING + id);
    proto_add_number(
        out, MAPPING_FILE,
        string_of(pprof, id ? symbols_string(pprof->symbols, module->path) : "python"));
    if (id) {
        proto_add_number(out, MAPPING_START, mapping_start(id));
        proto_add_number(out, MAPPING_LIMIT,
                         mapping_start(id) + MIN(module->size_bytes, UINT32_MAX));
        proto_add_number(out, MAPPING_BUILD_ID,
                         string_of(pprof, symbols_string(pprof->symbols, module->build_id)));
    }
    for (uint32_t field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINED_CALLS; field++)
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

static void add_sum(Pprof *pprof, SumKey key, const Sum *sum)
{
    Buffer *out = &pprof->bytes;
    size_t sample = proto_begin(out, PROFILE_SAMPLE);
    size_t locations = proto_begin(out, SAMPLE_LOCATIONS);
    for (StackId id = key.stack; id; id = symbols_stack(pprof->symbols, id)->parent)
        buffer_add_varint(out, symbols_stack(pprof->symbols, id)->frame);
    proto_end(out, locations);
    size_t values = proto_begin(out, SAMPLE_VALUES);
    if (pprof->export->source->run.weighs_bytes) {
        buffer_add_varint(out, sum->time_ns / NS_PER_US);
    } else {
        buffer_add_varint(out, sample_count_of(sum->intervals_us, pprof->shortest_us));
        buffer_add_varint(out, sum->time_ns);
        if (pprof->has_waiting)
            buffer_add_varint(out, sum->waiting_ns);
    }
    proto_end(out, values);
    const ThreadLabels *thread = &pprof->threads.items[key.thread].value;
    add_label(pprof, "process", thread->command);
    add_label(pprof, "pid", thread->pid);
    add_label(pprof, "thread", thread->name);
    add_label(pprof, "tid", thread->tid);
    add_label(pprof, "task", key.task);
    add_label(pprof, "wait", key.wait);
    add_label(pprof, "wait_kind", key.wait_kind);
    proto_end(out, sample);
}

static void add_location(Pprof *pprof, FrameId id)
{
    Buffer *out = &pprof->bytes;
    const Frame *frame = symbols_frame(pprof->symbols, id);
    size_t location = proto_begin(out, PROFILE_LOCATION);
    proto_add_number(out, LOCATION_ID, id);
    ModuleId module = symbols_function(pprof->symbols, frame->function)->module;
    proto_add_number(out, LOCATION_MAPPING, PYTHON_MAPPING + module);
    if (module)
        proto_add_number(out, LOCATION_ADDRESS, mapping_start(module) + frame->offset);
    size_t line = proto_begin(out, LOCATION_LINE);
    proto_add_number(out, LINE_FUNCTION, frame->function);
    proto_add_number(out, LINE_NUMBER, (uint64_t)MAX(frame->line, 0));
    proto_end(out, line);
    proto_end(out, location);
}

static const char *spell_function(Pprof *pprof, const Function *function, NameDetail detail)
{
    if (detail == NAME_ALONE || !(function->file || function->module))
        return frame_names_function(pprof->symbols, function, &pprof->scratch);
    const char *path = function->module ? symbols_module_path(pprof->symbols, function)
                                        : symbols_string(pprof->symbols, function->file);
    const char *start = detail == NAME_WITH_FOLDER ? path + strlen(path) : path;
    for (int slashes = 0; start > path && (start[-1] != '/' || ++slashes < 2);)
        start--;
    pprof->scratch.count = 0;
    buffer_format(&pprof->scratch, "%s (%s", symbols_string(pprof->symbols, function->name), start);
    if (detail == NAME_WITH_LINE)
        buffer_format(&pprof->scratch, ":%" PRId32, function->first_line);
    buffer_add_text(&pprof->scratch, ")");
    return buffer_text(&pprof->scratch);
}

static void count_names(Pprof *pprof)
{
    for (FunctionId id = 1; id < symbols_function_count(pprof->symbols); id++)
        for (NameDetail detail = NAME_ALONE; detail < NAME_WITH_LINE; detail++)
            map_slot(&pprof->name_counts,
                     spell_function(pprof, symbols_function(pprof->symbols, id), detail))
                ->of[detail]++;
}

static const char *unique_name(Pprof *pprof, const Function *function)
{
    NameDetail detail = NAME_ALONE;
    while (detail < NAME_WITH_LINE &&
           map_slot(&pprof->name_counts, spell_function(pprof, function, detail))->of[detail] > 1)
        detail++;
    return spell_function(pprof, function, detail);
}

/* It has no system name: given one, pprof takes "<module>" for C++ and strips it. */
static void add_function(Pprof *pprof, FunctionId id)
{
    Buffer *out = &pprof->bytes;
    const Function *function = symbols_function(pprof->symbols, id);
    size_t begun = proto_begin(out, PROFILE_FUNCTION);
    proto_add_number(out, FUNCTION_ID, id);
    proto_add_number(out, FUNCTION_NAME, string_of(pprof, unique_name(pprof, function)));
    proto_add_number(out, FUNCTION_FILE,
                     string_of(pprof, symbols_string(pprof->symbols, function->file)));
    proto_add_number(out, FUNCTION_FIRST_LINE, (uint64_t)MAX(function->first_line, 0));
    proto_end(out, begun);
}

static void write_profile(Pprof *pprof)
{
    add_header(pprof);
    for (ModuleId id = 0; id < symbols_module_count(pprof->symbols); id++)
        add_mapping(pprof, id);
    count_names(pprof);
    for (size_t at = 0; at < pprof->sums.count; at++) {
        add_sum(pprof, pprof->sums.items[at].key, &pprof->sums.items[at].value);
        flush(pprof, FLUSH_BYTES);
    }
    for (FrameId id = 1; id < symbols_frame_count(pprof->symbols); id++) {
        add_location(pprof, id);
        flush(pprof, FLUSH_BYTES);
    }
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
    options.fold_tasks = frame_names_fold_tasks(export);
    Lens *lens = lens_new(source->symbols, &options);
    Pprof pprof = {
        .export = export,
        .symbols = lens_symbols(lens),
        .strings = symbols_new(SYMBOLS_LARGEST_BYTES),
        .shortest_us = UINT64_MAX,
        .start_ns = INT64_MAX,
        .folds_tasks = options.fold_tasks,
        .has_waiting = options.async == ASYNC_ALL && options.mode == MODE_WALL,
        .out = out,
    };
    for (Segment *segment; (segment = source->next(source)) != NULL; segment_release(segment)) {
        make_room(&pprof, lens);
        lens_enter(lens, segment);
        for (Samples samples; lens_next(lens, &samples);)
            if (samples.stack)
                add_samples(&pprof, segment, &samples);
    }
    write_profile(&pprof);

    symbols_free(pprof.strings);
    map_done(&pprof.threads);
    map_done(&pprof.pids);
    map_done(&pprof.pid_counts);
    map_done(&pprof.sums);
    map_done(&pprof.name_counts);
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
    .ranks_leaves = true,
    .write = write_pprof,
};
