#include "config.h"

#include <cJSON.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "cli/commands.h"
#include "cli/say.h"
#include "cli/signals.h"
#include "native/resolver_process.h"
#include "target/proc_text.h"

static void *allocate_for_json(size_t size_bytes)
{
    return alloc_resize(NULL, size_bytes, 1);
}

/* Or an output file would get the number of a closed stream, and our messages with it. Writing to
 * these still fails, and the program of `run` still finds them closed. */
static void occupy_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0)
            return;
}

int main(int argc, char **argv)
{
    static int (*const COMMANDS[COMMAND_COUNT])(const Options *) = {
        [COMMAND_ATTACH] = command_attach,
        [COMMAND_RUN] = command_run,
        [COMMAND_DUMP] = command_dump,
        [COMMAND_REPLAY] = command_replay,
    };
    if (argc == 1 && strcmp(argv[0], RESOLVER_PROCESS_NAME) == 0)
        return resolver_process_main();
    occupy_closed_streams();
    alloc_prepare();
    cJSON_InitHooks(&(cJSON_Hooks){allocate_for_json, free});
    Options options;
    Error error;
    if (!options_parse(&options, argc, argv, &error)) {
        say("%s (see tachyon-top --help)", error.text);
        return EXIT_USAGE;
    }
    if (options.help) {
        options_print_help(&options, stdout);
        return finish_output();
    }
    if (options.version) {
        puts(PACKAGE_STRING);
        return finish_output();
    }
    if (options.command != COMMAND_REPLAY && !proc_check(&error))
        return say_failure(&error);
    if (options.command != COMMAND_RUN) /* which first forks its program */
        signals_prepare_process();
    return COMMANDS[options.command](&options);
}
