#include "cli/backstage.h"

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

static bool open_terminal(Backstage *backstage)
{
    backstage->our_fd = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (backstage->our_fd < 0 || unlockpt(backstage->our_fd) != 0)
        return false;
    backstage->program_fd = ioctl(backstage->our_fd, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    struct termios modes;
    if (backstage->program_fd < 0 || tcgetattr(backstage->program_fd, &modes) != 0)
        return false;
    modes.c_oflag &= ~(tcflag_t)OPOST; /* the real terminal will see to line ends */
    tcsetattr(backstage->program_fd, TCSANOW, &modes);
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
        ioctl(backstage->program_fd, TIOCSWINSZ, &size);
    backstage->stop_fd = eventfd(0, EFD_CLOEXEC);
    return backstage->stop_fd >= 0;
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

bool backstage_open(Backstage *backstage, Error *error)
{
    *backstage = (Backstage){.program_fd = -1, .our_fd = -1, .file_fd = -1, .stop_fd = -1};
    if (open_terminal(backstage))
        backstage->file_fd = make_file(&backstage->path, error);
    else
        error_from_errno(error, "cannot make a terminal for the program's output");
    if (backstage->file_fd >= 0)
        return true;
    backstage_close(backstage);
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
static bool keep_block(Backstage *backstage)
{
    char block[BLOCK_BYTES];
    ssize_t got = read(backstage->our_fd, block, sizeof block);
    if (got > 0 && !backstage->failure_errno && !write_all(backstage->file_fd, block, (size_t)got))
        backstage->failure_errno = errno;
    return got > 0;
}

static void *keep_output(void *argument)
{
    Backstage *backstage = argument;
    struct pollfd watched[] = {{backstage->our_fd, POLLIN, 0}, {backstage->stop_fd, POLLIN, 0}};
    while (poll(watched, COUNT_OF(watched), -1) < 0 || !watched[1].revents)
        if (!keep_block(backstage) && watched[0].revents & POLLHUP)
            watched[0].fd = -1;
    for (int block = 0; block < LAST_BLOCKS && keep_block(backstage); block++)
        continue;
    return NULL;
}

bool backstage_start(Backstage *backstage, Error *error)
{
    return worker_start(&backstage->worker, "program output", keep_output, backstage, error);
}

static bool print_output(const Backstage *backstage)
{
    char block[BLOCK_BYTES];
    ssize_t got;
    for (off_t at = 0; (got = pread(backstage->file_fd, block, sizeof block, at)) > 0; at += got)
        if (!write_all(STDOUT_FILENO, block, (size_t)got))
            return false;
    return got == 0;
}

void backstage_close(Backstage *backstage)
{
    if (backstage->worker.started)
        eventfd_write(backstage->stop_fd, 1);
    worker_stop(&backstage->worker);
    if (backstage->file_fd >= 0 && print_output(backstage))
        unlink(backstage->path);
    else if (backstage->file_fd >= 0)
        say("the program's output is in %s", backstage->path);
    if (backstage->failure_errno)
        say("the rest of the program's output is lost: cannot write %s: %s (set TMPDIR)",
            backstage->path, strerror(backstage->failure_errno));
    const int fds[] = {backstage->program_fd, backstage->our_fd, backstage->file_fd,
                       backstage->stop_fd};
    for (size_t at = 0; at < COUNT_OF(fds); at++)
        if (fds[at] >= 0)
            close(fds[at]);
    free(backstage->path);
}
