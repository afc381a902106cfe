/* The command line. One table of options serves the parser and the help. */
#pragma once

#include <stdio.h>

#include "session/control.h"

enum { EXIT_USAGE = 2 };

typedef enum {
    COMMAND_ATTACH, /* also with no command word, which implies --live */
    COMMAND_RUN,
    COMMAND_DUMP,
    COMMAND_REPLAY,
    COMMAND_COUNT
} Command;

extern const char *const COMMAND_NAMES[COMMAND_COUNT];

/* Its strings point into argv. */
typedef struct {
    Command command;
    bool command_given;
    SessionPlan plan;
    pid_t pid;       /* 0 when none was given */
    char **operands; /* replay's files, or run's program and its arguments; ends in NULL */
    size_t file_count;
    bool after_dashes, module;
    const char *python, *stats_path;
    bool json, locals, realtime_stats, browser, help, version;
} Options;

typedef struct Option Option;
struct Option {
    const char *name;
    char letter;       /* 0 for none */
    const char *value; /* its name in the help; NULL for a flag */
    unsigned commands; /* bit N: it applies to Command N */
    /* A failure says what a right value looks like. */
    bool (*set)(Options *options, const Option *option, const char *value, Error *error);
    size_t flag_offset; /* for a flag that only sets a bool in Options */
    const char *help;
    const char *heading; /* in the help, before this and the following options */
};

typedef VEC(Option) OptionTable;

OptionTable option_table(void); /* with a flag for each format; release it with vec_done() */

/* False for wrong usage. */
bool options_parse(Options *options, int argc, char **argv, Error *error);

/* For the command that was given, or for all. */
void options_print_help(const Options *options, FILE *out);
