#include <string.h>

#include "cli/options.h"

enum { HELP_COLUMN = 28, LINE_COLUMNS = 80 };

static const struct {
    Command command;
    const char *words, *help;
} USAGES[] = {
    {COMMAND_COUNT, "PID", "the live view; press ? there for its keys"},
    {COMMAND_COUNT, "", "pick from the running Python processes"},
    {COMMAND_ATTACH, "attach PID", "sample until -d, exit or Ctrl-C, then write"},
    {COMMAND_RUN, "run SCRIPT [ARGS]", "start a program and sample it to its end"},
    {COMMAND_RUN, "run -m MODULE [ARGS]", ""},
    {COMMAND_RUN, "run -- COMMAND [ARGS]", ""},
    {COMMAND_DUMP, "dump PID", "every thread's and task's stack, once"},
    {COMMAND_REPLAY, "replay FILE|FOLDER...", "convert recordings; --live browses them"},
};

static void print_wrapped(const char *text, int column, FILE *out)
{
    for (bool first = true; *text; first = false) {
        int length = (int)strcspn(text, " ");
        if (first ? column >= HELP_COLUMN : column + 1 + length > LINE_COLUMNS) {
            fputc('\n', out);
            column = 0;
        }
        column += fprintf(out, "%*s%.*s", MAX(HELP_COLUMN - column, 1), "", length, text);
        text += length + (text[length] == ' ');
    }
    fputc('\n', out);
}

static void print_option(const Option *option, FILE *out)
{
    int column = option->letter ? fprintf(out, "  -%c, ", option->letter) : fprintf(out, "  ");
    column += fprintf(out, "--%s", option->name);
    if (option->value)
        column += fprintf(out, " %s", option->value);
    print_wrapped(option->help, column, out);
}

void options_print_help(const Options *options, FILE *out)
{
    fputs("Shows what every thread, task and greenlet of a running Python program is doing.\n\n"
          "Usage:\n",
          out);
    for (size_t at = 0; at < COUNT_OF(USAGES); at++)
        if (!options->command_given || USAGES[at].command == options->command)
            fprintf(out, "  tachyon-top %-*s%s\n", *USAGES[at].help ? 23 : 0, USAGES[at].words,
                    USAGES[at].help);
    OptionTable table = option_table();
    const char *heading = NULL;
    for (const Option *option = table.items; option < table.items + table.count; option++) {
        heading = option->heading ? option->heading : heading;
        if (options->command_given && !(option->commands >> options->command & 1))
            continue;
        if (heading)
            fprintf(out, "\n%s:\n", heading);
        heading = NULL;
        print_option(option, out);
    }
    vec_done(&table);
    fputs("\nOptions go before or after a PID or FILE, and before a program to run.\n"
          "The manual is tachyon-top(1).\n",
          out);
}
