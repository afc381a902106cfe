#include "cli/collisions.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "export/destination.h"

static bool is_standard_output(const char *path)
{
    return strcmp(path, "-") == 0;
}

static bool examine(const char *path, struct stat *file)
{
    return (is_standard_output(path) ? fstat(STDOUT_FILENO, file) : stat(path, file)) == 0;
}

static bool is_same_file(const char *left_path, const char *right_path)
{
    struct stat left;
    struct stat right;
    return examine(left_path, &left) && examine(right_path, &right) &&
           (S_ISREG(left.st_mode) || S_ISDIR(left.st_mode)) && left.st_dev == right.st_dev &&
           left.st_ino == right.st_ino;
}

typedef struct {
    char *folder, *name; /* "" for what has no place in a folder */
} Location;

/* Where a file would be made, whether or not it is there. */
static Location locate(const char *path)
{
    char *end = is_standard_output(path) ? NULL : destination_follow_links(path);
    if (!end)
        return (Location){alloc_string(""), alloc_string("")};
    for (size_t length = strlen(end); length > 1 && end[length - 1] == '/'; length--)
        end[length - 1] = '\0';
    const char *name = text_basename(end);
    Location location = {alloc_format("%.*s.", (int)(name - end), end), alloc_string(name)};
    free(end);
    return location;
}

static void location_done(Location *location)
{
    free(location->folder);
    free(location->name);
}

static bool is_in_folder(const char *path, const char *folder, const char *extension)
{
    Location location = locate(path);
    const char *dot = strrchr(location.name, '.');
    bool is_in = dot && strcmp(dot, extension) == 0 && is_same_file(location.folder, folder);
    location_done(&location);
    return is_in;
}

static bool outputs_collide(const char *output, const char *stats)
{
    struct stat file;
    if (is_standard_output(output) && is_standard_output(stats))
        return false;
    if (examine(stats, &file) && !S_ISREG(file.st_mode)) /* such as /dev/null */
        return false;
    Location left = locate(output);
    Location right = locate(stats);
    bool collide = is_same_file(output, stats) || is_in_folder(stats, output, ".html") ||
                   (strcmp(left.name, right.name) == 0 && is_same_file(left.folder, right.folder));
    location_done(&left);
    location_done(&right);
    return collide;
}

/* A folder is an input through the recordings in it. */
static bool replaces(const char *output, const char *input)
{
    struct stat file;
    if (!input || is_standard_output(input) || !examine(output, &file) || !S_ISREG(file.st_mode))
        return false;
    return is_same_file(output, input) || is_in_folder(output, input, ".ttop");
}

static bool check_inputs(const Options *options, const char *output, const char *flag, Error *error)
{
    if (!output)
        return true;
    bool taken =
        replaces(output, options->plan.order.baseline) || replaces(output, options->python);
    bool has_files = options->command == COMMAND_RUN || options->command == COMMAND_REPLAY;
    for (char **word = options->operands; has_files && *word; word++)
        taken |= replaces(output, *word);
    return !taken || error_set(error,
                               "%.500s is an input of this run, and would be replaced: give "
                               "%s another name",
                               is_standard_output(output) ? "standard output" : output, flag);
}

bool collisions_check(const Options *options, const char *output, Error *error)
{
    const char *stats = options->stats_path;
    if (output && stats && outputs_collide(output, stats))
        return error_set(error, "--stats %.500s would replace the profile: give it another name",
                         stats);
    return check_inputs(options, output, "-o", error) &&
           check_inputs(options, stats, "--stats", error);
}
