#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/captured_output.h"
#include "cli/child.h"
#include "cli/closing.h"
#include "cli/commands.h"
#include "cli/say.h"
#include "cli/signals.h"
#include "cli/target.h"
#include "tui/tui.h"

#define QUIET_SHUTDOWN_NS (500 * NS_PER_MS) /* after which we say what we wait for */
#define LONGEST_SHUTDOWN_NS (30 * NS_PER_S)

typedef struct {
    const Options *options;
    VEC(char *) command;     /* ends in NULL */
    CapturedOutput captured; /* with --live */
    Child child;
    Session *session;
    bool we_ended_it;
    const char *why_killed; /* NULL unless we had to */
} Launch;

/* Tachyon's users write `run -- script.py` too. */
static bool is_command(const Options *options)
{
    const char *first = options->operands[0];
    const char *extension = strrchr(first, '.');
    bool is_script = extension && strcmp(extension, ".py") == 0 && access(first, F_OK) == 0 &&
                     (access(first, X_OK) != 0 || !strchr(first, '/'));
    return options->after_dashes && !options->module && !options->python && !is_script;
}

static bool is_executable_image(const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode)) /* a pipe can be read only once */
        return false;
    char start[SELFMAG];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_image = read(fd, start, SELFMAG) == SELFMAG && memcmp(start, ELFMAG, SELFMAG) == 0;
    close(fd);
    return is_image;
}

static bool check_script(const char *path, Error *error)
{
    if (access(path, R_OK) != 0)
        return error_set(error,
                         "cannot read the script %.500s: %s (for a module use -m, and for a "
                         "command put -- before it)",
                         path, strerror(errno));
    return !is_executable_image(path) ||
           error_set(error, "%.500s is a program, not a script: put -- before it", path);
}

static bool build_command(Launch *launch, Error *error)
{
    const Options *options = launch->options;
    if (!is_command(options)) {
        const char *first = options->operands[0];
        if (!options->module && first[0] != '-' && !check_script(first, error))
            return false;
        vec_push(&launch->command, (char *)(options->python ? options->python : "python3"));
        if (options->module)
            vec_push(&launch->command, "-m");
    }
    for (char **word = options->operands; *word; word++)
        vec_push(&launch->command, *word);
    vec_push(&launch->command, NULL);
    return true;
}

static bool release(Launch *launch, Error *error)
{
    int cause = child_release(&launch->child);
    return !cause ||
           error_set(error, "cannot run %.500s: %s (%s)", launch->command.items[0], strerror(cause),
                     is_command(launch->options) ? "check its name and PATH"
                                                 : "name an interpreter with --python");
}

/* If sampling fails, the program still runs to its end. */
static void wait_for_program(Launch *launch, Waiter *waiter)
{
    int ended_fd = session_ended_fd(launch->session);
    while (!child_has_exited(&launch->child)) {
        int number = waiter_wait(waiter, launch->child.exited_fd, ended_fd);
        if (number) {
            child_forward(&launch->child, number);
        } else if (session_outcome(launch->session).ending == END_TIME_UP) {
            return;
        } else {
            ended_fd = -1;
            waiter->realtime_stats = false;
        }
    }
}

static void end_program(Launch *launch, Waiter *waiter)
{
    int64_t start_ns = clock_now_ns();
    bool has_said = false;
    waiter->realtime_stats = false;
    child_ask_to_end(&launch->child);
    for (const EndingProcess *process;
         !launch->why_killed && (process = child_still_ending(&launch->child));) {
        int64_t waited_ns = clock_now_ns() - start_ns;
        if (!has_said && waited_ns >= QUIET_SHUTDOWN_NS) {
            say("sampling is over: waiting up to 30 s for process %d to shut down after SIGTERM "
                "(Ctrl-C kills it now)",
                process->pid);
            has_said = true;
        }
        waiter->deadline_ns = start_ns + (has_said ? LONGEST_SHUTDOWN_NS : QUIET_SHUTDOWN_NS);
        /* An early signal is an echo of the one that ended the run. */
        int number = waiter_wait(waiter, process->exited_fd, -1);
        if (has_said && (number == SIGINT || number == SIGTERM || number == SIGQUIT))
            launch->why_killed = "as you asked";
        else if (waited_ns >= LONGEST_SHUTDOWN_NS)
            launch->why_killed = "30 s after SIGTERM";
    }
    if (launch->why_killed)
        child_kill(&launch->child);
}

static bool sample(Launch *launch, Error *error)
{
    const Options *options = launch->options;
    bool on_screen = options->plan.on_screen;
    Waiter waiter;
    if ((on_screen && !captured_output_start(&launch->captured, error)) ||
        !waiter_init(&waiter, launch->session, options, error))
        return false;
    bool is_running = release(launch, error);
    bool went_well = is_running && session_start(launch->session, error);
    if (went_well && on_screen)
        went_well = tui_run(launch->session, error);
    else if (went_well)
        wait_for_program(launch, &waiter);
    session_stop(launch->session);
    launch->we_ended_it = is_running && !child_has_exited(&launch->child);
    if (launch->we_ended_it)
        end_program(launch, &waiter);
    waiter_done(&waiter);
    return went_well;
}

static int pass_on(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    /* A shell tells a death by Ctrl-C from a mere status, and stops its loop only for the first. */
    int number = WTERMSIG(wait_status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    return 128 + number;
}

static int finish(Launch *launch)
{
    if (launch->why_killed)
        say("the program was killed (SIGKILL) %s, before it had shut down", launch->why_killed);
    else if (launch->we_ended_it)
        say("sampling is over, so the program was ended");
    SupervisorStatus outcome = session_outcome(launch->session);
    if (outcome.attached || outcome.refusal.text[0] || !is_command(launch->options))
        return closing_finish(launch->options, launch->session);
    say("no samples: %s was not seen to run Python", launch->command.items[0]);
    return EXIT_FAILURE;
}

/* Returns our own status, and sets the program's if it is to be passed on. */
static int supervise(Launch *launch, int *wait_status)
{
    bool on_screen = launch->options->plan.on_screen;
    Error error;
    if (on_screen && !captured_output_open(&launch->captured, &error))
        return say_failure(&error);
    bool sampled = false;
    if (child_fork(&launch->child, launch->command.items,
                   on_screen ? launch->captured.program_fd : -1, &error)) {
        signals_prepare_process();
        launch->session = session_open(&launch->options->plan, launch->child.pid, true, &error);
        sampled = launch->session && closing_check(launch->options, launch->session, &error) &&
                  sample(launch, &error);
        int status = child_reap(&launch->child);
        *wait_status = sampled && !launch->we_ended_it ? status : 0;
    }
    if (on_screen)
        captured_output_close(&launch->captured);
    return sampled ? finish(launch) : say_failure(&error);
}

int command_run(const Options *options)
{
    Launch launch = {.options = options};
    Error error;
    if (!target_check_screen(options, &error) || !build_command(&launch, &error))
        return say_failure(&error);
    int wait_status = 0;
    int status = supervise(&launch, &wait_status);
    session_free(launch.session);
    vec_done(&launch.command);
    return wait_status ? pass_on(wait_status) : status;
}
