#include "cli/captured_output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/temporary.h"
#include "cli/say.h"

/* A terminal holds far less than LAST_BLOCKS; the limit is for a daemon that goes on printing. */
enum { BLOCK_BYTES = 16 << 10, LAST_BLOCKS = 256 };

static bool open_terminal(CapturedOutput *captured)
{
    captured->our_fd = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (captured->our_fd < 0 || unlockpt(captured->our_fd) != 0)
        return false;
    captured->program_fd = ioctl(captured->our_fd, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    struct termios modes;
    if (captured->program_fd < 0 || tcgetattr(captured->program_fd, &modes) != 0)
        return false;
    modes.c_oflag &= ~(tcflag_t)OPOST; /* the real terminal will see to line ends */
    tcsetattr(captured->program_fd, TCSANOW, &modes);
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
        ioctl(captured->program_fd, TIOCSWINSZ, &size);
    captured->stop_fd = eventfd(0, EFD_CLOEXEC);
    return captured->stop_fd >= 0;
}

/* It has a name, so that it outlives a closed terminal or a crash. */
static int make_file(char **path, Error *error)
{
    int fd = temporary_create(path);
    if (fd < 0)
        error_from_errno(error, "cannot make a temporary file in %s (set TMPDIR)",
                         temporary_folder());
    return fd;
}

bool captured_output_open(CapturedOutput *captured, Error *error)
{
    *captured = (CapturedOutput){.program_fd = -1, .our_fd = -1, .file_fd = -1, .stop_fd = -1};
    if (open_terminal(captured))
        captured->file_fd = make_file(&captured->path, error);
    else
        error_from_errno(error, "cannot make a terminal for the program's output");
    if (captured->file_fd >= 0)
        return true;
    captured_output_close(captured);
    return false;
}

static bool write_all(int fd, const char *bytes, size_t size_bytes)
{
    for (size_t done = 0; done < size_bytes;) {
        ssize_t written = write(fd, bytes + done, size_bytes - done);
        if (written < 0)
            return false;
        done += (size_t)written;
    }
    return true;
}

/* After a failure it goes on reading, or the program would block. */
static bool keep_block(CapturedOutput *captured)
{
    char block[BLOCK_BYTES];
    ssize_t got = read(captured->our_fd, block, sizeof block);
    if (got > 0 && !captured->failure_errno && !write_all(captured->file_fd, block, (size_t)got))
        captured->failure_errno = errno;
    return got > 0;
}

static void *keep_output(void *argument)
{
    CapturedOutput *captured = argument;
    struct pollfd watched[] = {{captured->our_fd, POLLIN, 0}, {captured->stop_fd, POLLIN, 0}};
    while (poll(watched, COUNT_OF(watched), -1) < 0 || !watched[1].revents)
        if (!keep_block(captured) && watched[0].revents & POLLHUP)
            watched[0].fd = -1;
    for (int block = 0; block < LAST_BLOCKS && keep_block(captured); block++)
        continue;
    return NULL;
}

bool captured_output_start(CapturedOutput *captured, Error *error)
{
    return worker_start(&captured->worker, "program output", keep_output, captured, error);
}

static bool print_output(const CapturedOutput *captured)
{
    char block[BLOCK_BYTES];
    ssize_t got;
    for (off_t at = 0; (got = pread(captured->file_fd, block, sizeof block, at)) > 0; at += got)
        if (!write_all(STDOUT_FILENO, block, (size_t)got))
            return false;
    return got == 0;
}

void captured_output_close(CapturedOutput *captured)
{
    if (captured->worker.started)
        eventfd_write(captured->stop_fd, 1);
    worker_stop(&captured->worker);
    if (captured->file_fd >= 0 && print_output(captured))
        unlink(captured->path);
    else if (captured->file_fd >= 0)
        say("the program's output is in %s", captured->path);
    if (captured->failure_errno)
        say("the rest of the program's output is lost: cannot write %s: %s (set TMPDIR)",
            captured->path, strerror(captured->failure_errno));
    const int fds[] = {captured->program_fd, captured->our_fd, captured->file_fd,
                       captured->stop_fd};
    for (size_t at = 0; at < COUNT_OF(fds); at++)
        if (fds[at] >= 0)
            close(fds[at]);
    free(captured->path);
}
