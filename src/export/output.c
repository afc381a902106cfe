#include "export/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "export/destination.h"
#include "record/sink.h"

enum { FIRST_BLOCK_BYTES = 4096 };

struct Output {
    const Format *format;
    char *name;              /* as the user gave it; NULL for a default name */
    Destination destination; /* with no path for what is written in place: a pipe, a device,
                                standard output */
    int fd;                  /* -1 until there is something to write */
};

const char *output_path(const Output *output)
{
    return output->name ? output->name : output->destination.path;
}

static bool is_stdout(const Output *output)
{
    return strcmp(output_path(output), "-") == 0;
}

static bool cannot_write(const Output *output, Error *error)
{
    int cause = errno;
    const char *remedy = cause == ENOSPC || cause == EDQUOT ? "free some space, or write elsewhere"
                         : cause == EFBIG                   ? "raise the limit with ulimit -f"
                         : cause == ENOENT                  ? "make its folder first"
                                                            : "choose another place with -o";
    return error_set(error, "cannot write %.500s: %s (%s)",
                     is_stdout(output) ? "to standard output" : output_path(output),
                     strerror(cause), remedy);
}

static void take_default_name(Output *output, const char *folder, int32_t pid)
{
    const Format *format = output->format;
    char *stem =
        alloc_format("%s%s%s_%d", folder, *folder && folder[strlen(folder) - 1] != '/' ? "/" : "",
                     format->stem, pid > 0 ? pid : getpid());
    output->destination.number_at = (int)strlen(stem);
    output->destination.path =
        alloc_format("%s%s%s", stem, *format->extension ? "." : "", format->extension);
    free(stem);
}

static bool choose_folder(Output *output, const char *path, const struct stat *existing)
{
    if (existing && !S_ISDIR(existing->st_mode)) {
        errno = ENOTDIR;
        return false;
    }
    output->destination.path = alloc_string(path);
    for (size_t end = strlen(path) - 1; end > 0 && path[end] == '/'; end--)
        output->destination.path[end] = '\0';
    return true;
}

static bool choose_file(Output *output, const char *path, const struct stat *existing)
{
    if (!existing || S_ISREG(existing->st_mode))
        output->destination.path = destination_follow_links(path);
    if (output->destination.path)
        return !existing || access(path, W_OK) == 0; /* a rename would not ask */
    output->fd = open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
    return output->fd >= 0;
}

static bool choose_path(Output *output, const char *path, int32_t pid)
{
    struct stat status;
    const struct stat *existing = stat(path, &status) == 0 ? &status : NULL;
    if (existing && S_ISDIR(existing->st_mode) && !output->destination.is_folder) {
        take_default_name(output, path, pid);
        return true;
    }
    bool usable = existing || errno == ENOENT;
    output->name = alloc_string(path);
    return usable &&
           (output->destination.is_folder ? choose_folder : choose_file)(output, path, existing);
}

/* The draft is made again when it is needed, so that a run that is killed leaves none. */
static bool try_draft(Destination *destination)
{
    int fd = destination_begin(destination);
    if (fd < 0)
        return false;
    close(fd);
    destination_abandon(destination);
    return true;
}

static bool choose(Output *output, const char *path, int32_t pid)
{
    if (!path) {
        take_default_name(output, "", pid);
    } else if (strcmp(path, "-") == 0) {
        output->name = alloc_string(path);
        output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
        return output->fd >= 0;
    } else if (!choose_path(output, path, pid)) {
        return false;
    }
    return output->fd >= 0 || try_draft(&output->destination);
}

static bool is_gzipped(const Output *output)
{
    return output->format->is_gzipped || sink_name_is_gzip(output_path(output));
}

static bool prepare(Output *output, const char *path, int32_t pid, Error *error)
{
    const Format *format = output->format;
    if (path && !*path)
        return error_set(error, "the output's name is empty: give -o a path, or - for standard "
                                "output");
    if (path && strcmp(path, "-") == 0 && output->destination.is_folder)
        return error_set(error,
                         "--%s is a folder, so it cannot go to standard output: give -o a "
                         "folder's name",
                         format->name);
    if (!choose(output, path, pid))
        return cannot_write(output, error);
    if ((format->is_binary || is_gzipped(output)) && isatty(output->fd))
        return error_set(error,
                         "--%s is binary, and is not written to a terminal: give -o a "
                         "file's name, or use a pipe",
                         format->name);
    return true;
}

Output *output_open(const Format *format, const char *path, int32_t pid, Error *error)
{
    Output *output = alloc_zeroed(1, sizeof *output);
    *output = (Output){.format = format, .destination.is_folder = format->write_folder, .fd = -1};
    if (prepare(output, !path && format->prints_by_default ? "-" : path, pid, error))
        return output;
    output_close(output);
    return NULL;
}

static bool begin(Output *output, Error *error)
{
    if (output->destination.path)
        output->fd = destination_begin(&output->destination);
    return output->fd >= 0 || cannot_write(output, error);
}

static bool commit(Output *output, Error *error)
{
    return !output->destination.path || destination_commit(&output->destination, output->fd) ||
           cannot_write(output, error);
}

static ssize_t write_to_sink(void *cookie, const char *bytes, size_t size_bytes)
{
    Sink *sink = cookie;
    sink_write(sink, bytes, size_bytes);
    return sink->cause ? 0 : (ssize_t)size_bytes;
}

static bool write_file(Output *output, const Export *export, Error *error)
{
    Sink sink;
    FILE *out = fopencookie(&sink, "w", (cookie_io_functions_t){.write = write_to_sink});
    if (!out)
        return cannot_write(output, error);
    __fsetlocking(out, FSETLOCKING_BYCALLER);
    sink = sink_open(output->fd, is_gzipped(output));
    bool written = output->format->write(export, out, error);
    fclose(out);
    sink_close(&sink);
    errno = sink.cause;
    return sink.cause ? sink.cause == EPIPE || cannot_write(output, error) : written;
}

/* It stops at the first sample, and leaves the source at its start. */
static bool has_samples(const Export *export)
{
    Source *source = export->source;
    LensOptions options = export->lens;
    options.own_symbols = false;
    Lens *lens = lens_new(source->symbols, &options);
    bool found = false;
    for (Segment *segment; !found && (segment = source->next(source)); segment_release(segment))
        if (lens_enter(lens, segment))
            for (Samples samples; !found && lens_next(lens, &samples);)
                found = samples.stack != 0;
    lens_free(lens);
    source->rewind(source);
    return found;
}

/* Ending us now would leave a draft with a name behind, so that waits until export_run() ends. */
static void put_off_ending(void)
{
    static const int ENDING[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t ending;
    sigemptyset(&ending);
    for (size_t at = 0; at < COUNT_OF(ENDING); at++)
        sigaddset(&ending, ENDING[at]);
    pthread_sigmask(SIG_BLOCK, &ending, NULL);
}

static int open_folder(void *context, Error *error)
{
    Output *output = context;
    put_off_ending();
    return begin(output, error) ? output->fd : -1;
}

static bool write_export(Output *output, Export *export, Error *error)
{
    export->to_stdout = is_stdout(output);
    export->to_terminal = isatty(output->fd);
    export->empty = !has_samples(export);
    bool written = output->destination.is_folder
                       ? output->format->write_folder(export, open_folder, output, error)
                       : begin(output, error) && write_file(output, export, error);
    put_off_ending();
    return written && commit(output, error);
}

bool export_run(Output *output, Export *export, Error *error)
{
    /* A closed pipe and a limit on file size must come back as errors, not end the program. */
    sigset_t from_writes;
    sigset_t before;
    sigemptyset(&from_writes);
    sigaddset(&from_writes, SIGPIPE);
    sigaddset(&from_writes, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &from_writes, &before);

    bool written = write_export(output, export, error);
    destination_abandon(&output->destination);

    while (sigtimedwait(&from_writes, NULL, &(struct timespec){0}) > 0)
        continue;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return written;
}

int output_stream(Output *output, Error *error)
{
    if (!begin(output, error))
        return -1;
    /* On a disk that is already full, keep the file that this one would replace. */
    if (output->destination.path &&
        fallocate(output->fd, FALLOC_FL_KEEP_SIZE, 0, FIRST_BLOCK_BYTES) &&
        (errno == ENOSPC || errno == EDQUOT)) {
        cannot_write(output, error);
        return -1;
    }
    return commit(output, error) ? output->fd : -1;
}

void output_close(Output *output)
{
    if (!output)
        return;
    if (output->fd >= 0)
        close(output->fd);
    destination_abandon(&output->destination);
    free(output->destination.path);
    free(output->name);
    free(output);
}
