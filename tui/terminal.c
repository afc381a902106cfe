#include "tui/terminal.h"

#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <term.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/vec.h"
#include "tui/style.h"

enum { ESCAPE_DELAY_MS = 25 };

static const int AWAITED_SIGNALS[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
static const int FATAL_SIGNALS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

/* Terminals and multiplexers disagree with their descriptions about these. */
static const struct {
    const char *sequence;
    int key;
} OTHER_SPELLINGS[] = {
    {"\033[H", KEY_HOME},  {"\033OH", KEY_HOME}, {"\033[1~", KEY_HOME},
    {"\033[7~", KEY_HOME}, {"\033[F", KEY_END},  {"\033OF", KEY_END},
    {"\033[4~", KEY_END},  {"\033[8~", KEY_END}, {"\033[Z", KEY_BTAB},
};

struct Terminal {
    SCREEN *screen;
    sigset_t mask_before;
    sigset_t mask_while_waiting;
    struct sigaction awaited_before[COUNT_OF(AWAITED_SIGNALS)];
    struct sigaction fatal_before[COUNT_OF(FATAL_SIGNALS)];
};

static volatile sig_atomic_t wants_quit, wants_suspend, was_resized;

static void note_signal(int number)
{
    if (number == SIGWINCH)
        was_resized = true;
    else if (number == SIGTSTP)
        wants_suspend = true;
    else
        wants_quit = true;
}

/* False when there was nothing to restore. */
static bool restore_screen(void)
{
    if (!stdscr || isendwin())
        return false;
    endwin();
    return true;
}

/* What was printed on the way out went with the screen, so it is printed again. */
static void restore_at_exit(void)
{
    if (restore_screen() && alloc_ran_short())
        fputs(OUT_OF_MEMORY, stderr);
}

/* Curses is not safe in a handler, but the process is lost anyway and the terminal need not be. */
static void die_tidily(int number)
{
    restore_screen();
    raise(number);
}

/* The awaited signals arrive only inside ppoll(), so none is lost just before a wait. Curses
 * leaves alone the signals that already have a handler. */
static void take_signals(Terminal *terminal)
{
    wants_quit = wants_suspend = was_resized = false;
    sigset_t awaited;
    sigemptyset(&awaited);
    pthread_sigmask(SIG_BLOCK, NULL, &terminal->mask_while_waiting);
    for (size_t at = 0; at < COUNT_OF(AWAITED_SIGNALS); at++) {
        sigaddset(&awaited, AWAITED_SIGNALS[at]);
        sigdelset(&terminal->mask_while_waiting, AWAITED_SIGNALS[at]);
        sigaction(AWAITED_SIGNALS[at], &(struct sigaction){.sa_handler = note_signal},
                  &terminal->awaited_before[at]);
    }
    pthread_sigmask(SIG_BLOCK, &awaited, &terminal->mask_before);
    struct sigaction fatal = {.sa_handler = die_tidily, .sa_flags = (int)SA_RESETHAND};
    for (size_t at = 0; at < COUNT_OF(FATAL_SIGNALS); at++) {
        sigaction(FATAL_SIGNALS[at], NULL, &terminal->fatal_before[at]);
        if (terminal->fatal_before[at].sa_handler == SIG_DFL) /* not a sanitizer's */
            sigaction(FATAL_SIGNALS[at], &fatal, NULL);
    }
}

static void return_signals(const Terminal *terminal)
{
    pthread_sigmask(SIG_SETMASK, &terminal->mask_before, NULL);
    for (size_t at = 0; at < COUNT_OF(AWAITED_SIGNALS); at++)
        sigaction(AWAITED_SIGNALS[at], &terminal->awaited_before[at], NULL);
    for (size_t at = 0; at < COUNT_OF(FATAL_SIGNALS); at++)
        sigaction(FATAL_SIGNALS[at], &terminal->fatal_before[at], NULL);
}

static void set_modes(void)
{
    cbreak();
    noecho();
    nonl();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    typeahead(-1);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    leaveok(stdscr, true);
    mousemask(BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL);
    mouseinterval(0);
    for (size_t at = 0; at < COUNT_OF(OTHER_SPELLINGS); at++)
        define_key(OTHER_SPELLINGS[at].sequence, OTHER_SPELLINGS[at].key);
    styles_start();
}

/* Asked before newterm(), which leaks when it fails. */
static bool can_draw(void)
{
    int cause;
    if (setupterm(NULL, STDOUT_FILENO, &cause) != OK)
        return false;
    bool moves_cursor = tigetstr("cup") != NULL;
    del_curterm(cur_term);
    return moves_cursor;
}

Terminal *terminal_open(Error *error)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) {
        error_set(error, "the live view needs a terminal: use `tachyon-top attach PID` or "
                         "`tachyon-top dump PID`, or ssh -t");
        return NULL;
    }
    setlocale(LC_CTYPE, "");
    Terminal *terminal = alloc_zeroed(1, sizeof *terminal);
    take_signals(terminal);
    terminal->screen = can_draw() ? newterm(NULL, stdout, stdin) : NULL;
    if (!terminal->screen) {
        terminal_close(terminal);
        const char *type = getenv("TERM");
        error_set(error,
                  "cannot draw on a terminal of type \"%s\": set TERM to one that this "
                  "machine knows, such as xterm-256color",
                  type ? type : "");
        return NULL;
    }
    atexit(restore_at_exit);
    set_modes();
    return terminal;
}

void terminal_close(Terminal *terminal)
{
    if (terminal->screen) {
        restore_screen();
        delscreen(terminal->screen);
    }
    return_signals(terminal);
    free(terminal);
}

static void follow_size(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
        resize_term(size.ws_row, size.ws_col);
    clearok(curscr, true);
}

void terminal_suspend(Terminal *terminal)
{
    endwin();
    struct sigaction ours;
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
    sigset_t mask;
    raise(SIGTSTP);
    pthread_sigmask(SIG_SETMASK, &terminal->mask_while_waiting, &mask);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    sigaction(SIGTSTP, &ours, NULL);
    if (wants_quit) /* `kill %1` must not have to wait for the foreground */
        return;
    follow_size();
    refresh();
}

static Input read_mouse(void)
{
    MEVENT event;
    if (getmouse(&event) != OK)
        return (Input){.kind = INPUT_REDRAW};
    if (event.bstate & BUTTON1_PRESSED)
        return (Input){.kind = INPUT_CLICK, .y = event.y, .x = event.x};
    if (event.bstate & (BUTTON4_PRESSED | BUTTON5_PRESSED))
        return (Input){.kind = INPUT_KEY, .key = event.bstate & BUTTON4_PRESSED ? KEY_SR : KEY_SF};
    return (Input){.kind = INPUT_REDRAW};
}

/* After an Escape: the bytes of a key that curses does not know must not act as commands. */
static bool skip_unknown_sequence(void)
{
    int key = getch();
    if (key != '[') {
        if (key != ERR)
            ungetch(key);
        return false;
    }
    while (key = getch(), key >= ' ' && key < '@')
        continue;
    return true;
}

static Input translate(int key)
{
    if (key == KEY_MOUSE)
        return read_mouse();
    if (key == KEY_RESIZE || (key == KEY_ESCAPE && skip_unknown_sequence()))
        return (Input){.kind = INPUT_REDRAW};
    if (key == '\r' || key == '\n')
        key = KEY_ENTER;
    else if (key == '\b' || key == 127)
        key = KEY_BACKSPACE;
    return (Input){.kind = INPUT_KEY, .key = key};
}

Input terminal_wait(Terminal *terminal, int64_t deadline_ns)
{
    /* Curses may hold a key that the descriptor no longer does, so the first look never waits. */
    for (int64_t wait_ns = 0;;) {
        struct pollfd keyboard = {.fd = STDIN_FILENO, .events = POLLIN};
        struct timespec timeout = clock_timespec(wait_ns);
        ppoll(&keyboard, 1, &timeout, &terminal->mask_while_waiting);
        if (wants_quit || keyboard.revents & (POLLHUP | POLLERR | POLLNVAL))
            return (Input){.kind = INPUT_QUIT};
        if (wants_suspend) {
            wants_suspend = false;
            return (Input){.kind = INPUT_SUSPEND};
        }
        if (was_resized) {
            was_resized = false;
            follow_size();
            return (Input){.kind = INPUT_REDRAW};
        }
        int key = getch();
        if (key != ERR)
            return translate(key);
        wait_ns = deadline_ns - clock_now_ns();
        if (wait_ns <= 0)
            return (Input){.kind = INPUT_NONE};
    }
}
