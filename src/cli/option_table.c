#include "cli/options.h"

#include <string.h>

#include "base/clock.h"
#include "cli/values.h"
#include "export/pstats/table.h"
#include "model/origin.h"

const char *const COMMAND_NAMES[COMMAND_COUNT] = {"attach", "run", "dump", "replay"};

enum {
    RUN = 1 << COMMAND_RUN,
    DUMP = 1 << COMMAND_DUMP,
    SAMPLING = 1 << COMMAND_ATTACH | RUN,
    READING = SAMPLING | DUMP,
    WRITING = SAMPLING | 1 << COMMAND_REPLAY,
    ALL = READING | WRITING,
};

#define UNUSED __attribute__((unused))
#define SETTER(name)                                                                               \
    static bool name(Options *options, UNUSED const Option *option, UNUSED const char *value,      \
                     UNUSED Error *error)

SETTER(set_flag)
{
    *(bool *)((char *)options + option->flag_offset) = true;
    return true;
}

SETTER(set_rate)
{
    return value_rate(value, &options->plan.options.interval_ns, error);
}

SETTER(set_duration)
{
    return value_duration(value, NS_PER_S, &options->plan.options.duration_ns, error);
}

SETTER(set_stall_threshold)
{
    return value_duration(value, NS_PER_MS, &options->plan.options.stall_ns, error);
}

SETTER(set_history)
{
    return value_size(value, &options->plan.options.history_bytes, error);
}

SETTER(set_keep)
{
    return value_keep(value, &options->plan.keep, error);
}

SETTER(set_from)
{
    return time_spec_parse(value, &options->plan.from, error);
}

SETTER(set_to)
{
    return time_spec_parse(value, &options->plan.to, error);
}

SETTER(set_all_threads)
{
    options->plan.options.lens.main_thread = false;
    return true;
}

SETTER(set_mode)
{
    size_t mode;
    if (!value_choice(value, MODE_NAMES, MODE_COUNT, &mode, error))
        return false;
    options->plan.options.lens.mode = (Mode)mode;
    options->plan.mode_given = true;
    return true;
}

SETTER(set_own)
{
    (void)options;
    char *list = alloc_string(value);
    bool has_one = false;
    for (char *rest = list, *item; (item = strtok_r(rest, ",", &rest)); has_one = true)
        origin_add_own(item + strspn(item, " "));
    free(list);
    return has_one || error_set(error, "give a folder, a file or a package's name");
}

static bool choose_capture(Options *options, Capture capture, Error *error)
{
    Capture *chosen = &options->plan.options.capture;
    if (*chosen != CAPTURE_AUTO && *chosen != capture)
        return error_set(error, "the capture method is already %s: choose one",
                         CAPTURE_NAMES[*chosen]);
    *chosen = capture;
    return true;
}

SETTER(set_capture)
{
    size_t capture;
    return value_choice(value, CAPTURE_NAMES, CAPTURE_COUNT, &capture, error) &&
           choose_capture(options, (Capture)capture, error);
}

SETTER(set_blocking)
{
    return choose_capture(options, CAPTURE_STOP, error);
}

SETTER(set_nonblocking)
{
    return choose_capture(options, CAPTURE_PASSIVE, error);
}

SETTER(set_async_mode)
{
    static const char *const NAMES[] = {"running", "all"};
    size_t index;
    if (!value_choice(value, NAMES, COUNT_OF(NAMES), &index, error))
        return false;
    options->plan.options.lens.async = index ? ASYNC_ALL : ASYNC_RUNNING;
    options->plan.async_given = true;
    return true;
}

SETTER(set_format)
{
    Order *order = &options->plan.order;
    const Format *format = format_find(option->name);
    if (order->format && order->format != format)
        return error_set(error,
                         "the format is already --%s: record with --binary, then replay that once "
                         "for each format",
                         order->format->name);
    order->format = format;
    order->baseline = options->plan.options.baseline = value;
    return true;
}

SETTER(set_output)
{
    options->plan.order.path = value;
    return *value || error_set(error, "give a path, or - for standard output");
}

SETTER(set_stats)
{
    options->stats_path = value;
    return *value || error_set(error, "give a path, or - for standard output");
}

SETTER(set_pid)
{
    long number;
    if (options->pid)
        return error_set(error, "give one PID");
    if (!value_integer(value, &number) || number <= 0 || number > INT32_MAX)
        return error_set(error, "it is not a PID: give one process's number");
    options->pid = (pid_t)number;
    return true;
}

SETTER(set_python)
{
    options->python = value;
    return *value || error_set(error, "give an interpreter's name or path");
}

SETTER(set_compression)
{
    static const char *const NAMES[] = {"auto", "zstd", "none"};
    size_t index;
    bool known = value_choice(value, NAMES, COUNT_OF(NAMES), &index, error);
    options->plan.order.uncompressed = index == 2;
    return known;
}

SETTER(set_sort)
{
    size_t index;
    bool known = value_choice(value, PSTATS_SORTS, SIZE_MAX, &index, error);
    options->plan.order.sort = PSTATS_SORTS[index];
    return known;
}

SETTER(set_limit)
{
    long limit;
    if (!value_integer(value, &limit) || limit < -1)
        return error_set(error, "give a number of rows, or -1 for all");
    options->plan.order.limit = limit ? limit : -1;
    return true;
}

#define FLAG(member) set_flag, offsetof(Options, member)

/* clang-format off */
static const Option BEFORE_FORMATS[] = {
    {"live", 0, NULL, WRITING, FLAG(plan.on_screen),
     "the live view; a format given too is written on quit", "What to watch"},
    {"pid", 'p', "PID", READING & ~RUN, set_pid, 0, "the same as PID", NULL},
    {"module", 'm', NULL, RUN, FLAG(module), "run a module, as python -m does", NULL},
    {"python", 0, "PATH", RUN, set_python, 0, "the interpreter to run (default: python3)", NULL},
    {"subprocesses", 0, NULL, READING, FLAG(plan.options.subprocesses),
     "follow child processes, into the same view and file", NULL},
    {"all-threads", 'a', NULL, ALL, set_all_threads, 0, "every thread (the default)", NULL},
    {"main-thread", 0, NULL, ALL, FLAG(plan.options.lens.main_thread),
     "only the main thread", NULL},
    {"from", 0, "TIME", 1 << COMMAND_REPLAY, set_from, 0,
     "replay from 15s, -5m, 03:12 or 2026-12-29T03:12", NULL},
    {"to", 0, "TIME", 1 << COMMAND_REPLAY, set_to, 0, "and up to that time", NULL},

    {"sampling-rate", 'r', "RATE", SAMPLING, set_rate, 0,
     "such as 500 or 10k (default: 1khz; live: 200)", "Sampling"},
    {"duration", 'd', "SECONDS", SAMPLING, set_duration, 0,
     "stop after this long (default: at exit or Ctrl-C)", NULL},
    {"capture", 0, "METHOD", READING, set_capture, 0,
     "auto (the default), kernel, preempt, passive or stop", NULL},
    {"blocking", 0, NULL, READING, set_blocking, 0, "--capture stop: pause threads with ptrace", NULL},
    {"nonblocking", 0, NULL, READING, set_nonblocking, 0,
     "--capture passive: read from another CPU", NULL},
    {"history", 0, "SIZE", WRITING, set_history, 0,
     "memory for history (default: 64M; replay: 1G)", NULL},
    {"stall-threshold", 0, "MS", SAMPLING, set_stall_threshold, 0,
     "log an event loop held this long (default: 100)", NULL},

    {"mode", 0, "MODE", WRITING, set_mode, 0,
     "wall (the default), cpu, gil or exception", "What the samples show"},
    {"own-code", 0, NULL, WRITING, FLAG(plan.options.lens.own_code),
     "charge libraries' time to your own lines", NULL},
    {"own", 0, "PATH|PACKAGE", ALL, set_own, 0, "count this as your code too; may be repeated", NULL},
    {"no-idle", 0, NULL, WRITING, FLAG(plan.options.lens.no_idle),
     "leave out time spent waiting for work", NULL},
    {"async-aware", 0, NULL, ALL, FLAG(plan.async_given),
     "stacks follow tasks and who awaits them", NULL},
    {"async-mode", 0, "WHICH", ALL, set_async_mode, 0,
     "running tasks (the default) or all (dump's default)", NULL},
    {"native", 0, NULL, READING, FLAG(plan.options.native), "show C, C++, Rust and Cython frames too", NULL},
    {"heap", 0, NULL, ALL, FLAG(plan.options.heap),
     "count the heap's objects, and find what holds them", NULL},
    {"no-gc", 0, NULL, ALL, FLAG(plan.options.lens.hide_gc), "leave out <GC> frames", NULL},
    {"opcodes", 0, NULL, READING, FLAG(plan.options.opcodes),
     "note the instruction being run, and its columns", NULL},
};

static const Option AFTER_FORMATS[] = {
    {"output", 'o', "PATH", WRITING, set_output, 0,
     "- is standard output (default: FORMAT_PID.EXT)", "Output"},
    {"json", 0, NULL, DUMP, FLAG(json), "dump as JSON", NULL},
    {"locals", 'l', NULL, DUMP, FLAG(locals), "dump each frame's arguments and locals", NULL},
    {"unmasked", 0, NULL, READING, FLAG(plan.options.unmasked),
     "show locals that look secret", NULL},
    {"heap-lines", 0, NULL, WRITING, FLAG(plan.order.heap_lines),
     "write the lines that took memory, not the samples", NULL},
    {"sort", 0, "KEY", WRITING, set_sort, 0,
     "the table's order: nsamples (the default), tottime, cumtime, sample-pct, cumul-pct, "
     "nsamples-cumul or name", NULL},
    {"limit", 'l', "ROWS", WRITING, set_limit, 0, "the table's length (default: 15; all: -1)", NULL},
    {"no-summary", 0, NULL, WRITING, FLAG(plan.order.no_summary),
     "no list of hot spots under the table", NULL},
    {"compression", 0, "KIND", WRITING, set_compression, 0,
     "of --binary: auto (the default), zstd or none", NULL},
    {"keep", 0, "SIZE|TIME", SAMPLING, set_keep, 0,
     "a rolling recording in the folder -o: the last 1G, 24h", NULL},
    {"with-source", 0, NULL, WRITING, FLAG(plan.order.with_source),
     "put the sampled source files in a recording", NULL},
    {"browser", 0, NULL, WRITING, FLAG(browser), "open an HTML result in a browser", NULL},
    {"realtime-stats", 0, NULL, SAMPLING, FLAG(realtime_stats),
     "print the rate reached while sampling", NULL},
    {"stats", 0, "FILE", WRITING, set_stats, 0, "write rates, cost and counters as JSON", NULL},

    {"help", 'h', NULL, ALL, FLAG(help), "this help; after a command, only its options", "Other"},
    {"version", 0, NULL, ALL, FLAG(version), "the version", NULL},
};
/* clang-format on */

OptionTable option_table(void)
{
    OptionTable table = {0};
    for (size_t at = 0; at < COUNT_OF(BEFORE_FORMATS); at++)
        vec_push(&table, BEFORE_FORMATS[at]);
    for (size_t at = 0; at < FORMAT_COUNT; at++)
        vec_push(&table, (Option){.name = FORMATS[at]->name,
                                  .value = FORMATS[at]->needs_baseline ? "BASELINE" : NULL,
                                  .commands = WRITING,
                                  .set = set_format,
                                  .help = FORMATS[at]->summary,
                                  .heading = at ? NULL : "Formats (the first is the default)"});
    for (size_t at = 0; at < COUNT_OF(AFTER_FORMATS); at++)
        vec_push(&table, AFTER_FORMATS[at]);
    return table;
}
