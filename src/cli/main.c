#include "config.h"

#include <cJSON.h>

#include "base/alloc.h"
#include "cli/commands.h"
#include "cli/say.h"
#include "cli/signals.h"

static void *allocate_for_json(size_t size_bytes)
{
    return alloc_resize(NULL, size_bytes, 1);
}

int main(int argc, char **argv)
{
    static int (*const COMMANDS[COMMAND_COUNT])(const Options *) = {
        [COMMAND_ATTACH] = command_attach,
        [COMMAND_RUN] = command_run,
        [COMMAND_DUMP] = command_dump,
        [COMMAND_REPLAY] = command_replay,
    };
    alloc_keep_reserve();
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
    if (options.command != COMMAND_RUN) /* which first forks its program */
        signals_prepare_process();
    return COMMANDS[options.command](&options);
}
