#include "cli/target.h"

#include <unistd.h>

#include "cli/say.h"
#include "session/candidates.h"
#include "session/resolve.h"
#include "tui/tui.h"

static bool has_terminal(void)
{
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

bool target_check_screen(const Options *options, Error *error)
{
    if (!options->plan.on_screen || has_terminal())
        return true;
    if (options->command_given)
        return error_set(error, "--live needs a terminal: leave it out to get a table or a file, "
                                "or connect with ssh -t");
    return error_set(error,
                     "the live view needs a terminal: use `tachyon-top attach -d 10 %d` for a "
                     "profile, or `tachyon-top dump %d` for the stacks now",
                     options->pid, options->pid);
}

static size_t list_candidates(pid_t ancestor, FILE *out)
{
    Candidates candidates = candidates_list(ancestor);
    size_t count = candidates.count;
    if (count)
        fprintf(out, "%8s %-10s %-9s %5s  %s\n", "PID", "USER", "VERSION", "CPU", "COMMAND");
    for (size_t at = 0; at < count; at++) {
        const Candidate *candidate = &candidates.items[at];
        fprintf(out, "%8d %-10s %-9s %4.0f%%  ", candidate->pid, candidate->user,
                candidate->version[0] ? candidate->version : "?", 100 * candidate->cpu_share);
        print_text(candidate->command, out);
        if (candidate->refusal[0]) {
            fputs("  [", out);
            print_text(candidate->refusal, out);
            fputs("]", out);
        }
        fputc('\n', out);
    }
    vec_done(&candidates);
    return count;
}

/* `why` says why there is a choice, if there is an ancestor. */
static pid_t pick(const Options *options, pid_t ancestor, const Error *why, int *status)
{
    pid_t chosen = 0;
    Error error;
    if (options->plan.on_screen && has_terminal()) {
        *status = tui_pick(ancestor, &chosen, &error) ? EXIT_SUCCESS : say_failure(&error);
    } else if (ancestor) {
        *status = say_failure(why);
        list_candidates(ancestor, stderr);
    } else {
        size_t count = list_candidates(0, stdout);
        *status = finish_output();
        say(count ? "there is no terminal to pick in: use `tachyon-top attach PID` or "
                    "`tachyon-top dump PID`"
                  : "no Python process is running: start one with `tachyon-top run`");
    }
    return chosen;
}

pid_t target_choose(const Options *options, Error *note, int *status)
{
    pid_t pid = options->pid ? options->pid : pick(options, 0, NULL, status);
    while (pid) {
        Resolution resolution = resolve_target(&pid, options->plan.options.subprocesses, note);
        if (resolution == RESOLVED)
            return pid;
        if (resolution == RESOLVED_NOTHING) {
            *status = say_failure(note);
            return 0;
        }
        pid = pick(options, pid, note, status);
    }
    return 0;
}
