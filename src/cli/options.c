#include "cli/options.h"

#include <ctype.h>
#include <getopt.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "cli/values.h"

enum { OPERAND = 1, FIRST_LONG_CODE = 256 }; /* what getopt_long() returns */

#define INTERVAL_NS NS_PER_MS
#define LIVE_INTERVAL_NS (5 * NS_PER_MS)
#define STALL_NS (100 * NS_PER_MS)
#define HISTORY_BYTES ((size_t)64 << 20)
#define REPLAY_HISTORY_BYTES ((size_t)1 << 30)

typedef struct {
    Options *options;
    OptionTable table;
    struct option *long_options;
    Buffer letters;
    bool *seen; /* by index in the table */
} Parser;

/* A letter may have two meanings, of which the command chooses one. */
static const Option *find_option(const Parser *parser, int code)
{
    const Option *found = NULL;
    for (size_t at = 0; code && at < parser->table.count; at++) {
        const Option *option = &parser->table.items[at];
        if ((code == FIRST_LONG_CODE + (int)at || code == option->letter) &&
            (!found || option->commands >> parser->options->command & 1))
            found = option;
    }
    return found;
}

static const char *list_letters(Parser *parser)
{
    parser->letters.count = 0;
    buffer_add_text(&parser->letters, "-:"); /* operands come in order, and we word the errors */
    for (size_t at = 0; at < parser->table.count; at++) {
        const Option *option = &parser->table.items[at];
        if (find_option(parser, option->letter) == option)
            buffer_format(&parser->letters, "%c%s", option->letter, option->value ? ":" : "");
    }
    return buffer_text(&parser->letters);
}

static void parser_init(Parser *parser, Options *options)
{
    *parser = (Parser){.options = options, .table = option_table()};
    parser->long_options = alloc_zeroed(parser->table.count + 1, sizeof *parser->long_options);
    parser->seen = alloc_zeroed(parser->table.count, sizeof *parser->seen);
    for (size_t at = 0; at < parser->table.count; at++) {
        const Option *option = &parser->table.items[at];
        parser->long_options[at] =
            (struct option){option->name, option->value ? required_argument : no_argument, NULL,
                            FIRST_LONG_CODE + (int)at};
    }
}

static void parser_done(Parser *parser)
{
    vec_done(&parser->table);
    vec_done(&parser->letters);
    free(parser->long_options);
    free(parser->seen);
}

static bool refuse_option(const Parser *parser, int code, const char *word, Error *error)
{
    const Option *option = find_option(parser, optopt);
    if (option && code == ':')
        return error_set(error, "--%s needs a value: %s", option->name, option->value);
    if (option)
        return error_set(error, "--%s takes no value", option->name);
    if (optopt)
        return error_set(error, "unknown option -%c", optopt);
    return error_set(error, "unknown or ambiguous option %.200s", word);
}

static bool take_option(Parser *parser, int code, Error *error)
{
    const Option *option = find_option(parser, code);
    /* Python's argparse reads -r=10k as -r 10k. */
    const char *value = optarg && code < FIRST_LONG_CODE && *optarg == '=' ? optarg + 1 : optarg;
    parser->seen[option - parser->table.items] = true;
    Error cause;
    if (option->set(parser->options, option, value, &cause))
        return true;
    return value ? error_set(error, "--%s '%.200s': %s", option->name, value, cause.text)
                 : error_set(error, "--%s: %s", option->name, cause.text);
}

static bool take_command(Options *options, const char *word)
{
    size_t command;
    if (options->command_given || options->operands ||
        !value_choice(word, COMMAND_NAMES, COMMAND_COUNT, &command, NULL))
        return false;
    options->command = (Command)command;
    options->command_given = true;
    return true;
}

static bool take_pid(Options *options, const char *word, Error *error)
{
    long number;
    if (value_integer(word, &number) && number > 0 && number <= INT32_MAX) {
        options->pid = (pid_t)number;
        return true;
    }
    if (options->command_given || isdigit((unsigned char)*word))
        return error_set(error, "'%.200s' is not a PID: give one process's number", word);
    return error_set(error,
                     "'%.200s' is neither a PID nor a command: use `run` to start a program, and "
                     "`replay` to open a recording",
                     word);
}

static bool take_operand(Options *options, char **word, Error *error)
{
    if ((options->operands || options->pid) && options->command != COMMAND_REPLAY)
        return error_set(error, "unexpected '%.200s': give one PID", *word);
    if (!options->operands)
        options->operands = word;
    /* The files are gathered over the options between them, which have been taken. */
    if (options->command == COMMAND_REPLAY)
        options->operands[options->file_count++] = *word;
    return options->command == COMMAND_RUN || options->command == COMMAND_REPLAY ||
           take_pid(options, *word, error);
}

static bool take_words(Parser *parser, int argc, char **argv, Error *error)
{
    Options *options = parser->options;
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, list_letters(parser), parser->long_options,
                                       NULL)) != -1;) {
        char **word = &argv[optind - 1];
        if (code == '?' || code == ':')
            return refuse_option(parser, code, *word, error);
        if (code == OPERAND ? !take_command(options, *word) && !take_operand(options, word, error)
                            : !take_option(parser, code, error))
            return false;
        if (options->command == COMMAND_RUN && options->operands)
            return true; /* the rest is the program's */
    }
    options->after_dashes = optind < argc;
    for (int at = optind; at < argc && !(options->command == COMMAND_RUN && options->operands);
         at++)
        if (!take_operand(options, &argv[at], error))
            return false;
    if (options->file_count)
        options->operands[options->file_count] = NULL;
    return true;
}

static bool check_keep(const SessionPlan *plan, Error *error)
{
    const Order *order = &plan->order;
    if (!keep_is_set(plan->keep))
        return true;
    if (order->format && order->format != format_find("binary"))
        return error_set(
            error,
            "--keep makes a recording, so it goes with --binary: replay its folder with --%s",
            order->format->name);
    return (order->path && strcmp(order->path, "-") != 0) ||
           error_set(error, "--keep needs a folder: add -o FOLDER");
}

static bool check_usage(const Parser *parser, Error *error)
{
    static const char *const NEEDS[COMMAND_COUNT] = {
        [COMMAND_ATTACH] = "a PID",
        [COMMAND_RUN] = "a script, -m MODULE or -- COMMAND",
        [COMMAND_DUMP] = "a PID",
        [COMMAND_REPLAY] = "a recording",
    };
    const Options *options = parser->options;
    const char *command = COMMAND_NAMES[options->command];
    for (size_t at = 0; at < parser->table.count; at++)
        if (parser->seen[at] && !(parser->table.items[at].commands >> options->command & 1))
            return error_set(error, "--%s does not apply to %s", parser->table.items[at].name,
                             options->command_given ? command : "the live view");
    const Format *format = options->plan.order.format;
    if (options->plan.order.heap_lines && format && format != &FORMAT_FLAMEGRAPH &&
        format != &FORMAT_PPROF && format != &FORMAT_COLLAPSED)
        return error_set(error, "--heap-lines is written by --flamegraph, --pprof or --collapsed; "
                                "a recording made with --heap can be replayed to those");
    if (options->command_given && !options->operands && !options->pid)
        return error_set(error, "%s needs %s", command, NEEDS[options->command]);
    return check_keep(&options->plan, error);
}

static void fill_defaults(Options *options)
{
    SessionPlan *plan = &options->plan;
    SessionOptions *session = &plan->options;
    plan->on_screen |= !options->command_given;
    if (!session->interval_ns)
        session->interval_ns = plan->on_screen ? LIVE_INTERVAL_NS : INTERVAL_NS;
    plan->history_given = session->history_bytes;
    if (keep_is_set(plan->keep))
        plan->order.format = format_find("binary");
    if (!session->history_bytes)
        session->history_bytes =
            options->command == COMMAND_REPLAY ? REPLAY_HISTORY_BYTES : HISTORY_BYTES;
    if (plan->async_given && session->lens.async == ASYNC_OFF)
        session->lens.async = options->command == COMMAND_DUMP ? ASYNC_ALL : ASYNC_RUNNING;
    session->heap |= plan->order.heap_lines;
    if (plan->order.heap_lines && !plan->order.format)
        plan->order.format = &FORMAT_FLAMEGRAPH;
    if (!plan->order.format && options->command != COMMAND_DUMP &&
        (!plan->on_screen || plan->order.path))
        plan->order.format = FORMATS[0];
}

bool options_parse(Options *options, int argc, char **argv, Error *error)
{
    *options = (Options){.plan.options.stall_ns = STALL_NS};
    Parser parser;
    parser_init(&parser, options);
    bool is_right = take_words(&parser, argc, argv, error) &&
                    (options->help || options->version || check_usage(&parser, error));
    parser_done(&parser);
    fill_defaults(options);
    return is_right;
}
