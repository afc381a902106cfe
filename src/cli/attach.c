#include "cli/closing.h"
#include "cli/commands.h"
#include "cli/say.h"
#include "cli/signals.h"
#include "cli/target.h"
#include "session/resolve.h"
#include "tui/tui.h"

static void mention_workers(const Options *options, pid_t pid)
{
    size_t count = options->plan.options.subprocesses ? 0 : resolve_count_workers(pid);
    if (count)
        say("process %d has %zu Python %s not sampled: add --subprocesses", pid, count,
            count == 1 ? "child, which was" : "children, which were");
}

static bool sample(const Options *options, Session *session, Error *error)
{
    Waiter waiter;
    if (!waiter_init(&waiter, session, options, error))
        return false;
    bool went_well = session_start(session, error);
    if (went_well && options->plan.on_screen)
        went_well = tui_run(session, error);
    else if (went_well)
        waiter_wait(&waiter, session_ended_fd(session), -1);
    session_stop(session);
    waiter_done(&waiter);
    return went_well;
}

int command_attach(const Options *options)
{
    Error note;
    int status;
    pid_t pid = target_choose(options, &note, &status);
    if (!pid)
        return status;
    Error error;
    if (!target_check_screen(options, &error))
        return say_failure(&error);
    Session *session = session_open(&options->plan, pid, false, &error);
    if (!session || !closing_check(options, session, &error)) {
        session_free(session);
        return say_failure(&error);
    }
    if (note.text[0])
        say("%s", note.text);
    session_set_notice(session, note.text);
    status =
        sample(options, session, &error) ? closing_finish(options, session) : say_failure(&error);
    if (status == EXIT_SUCCESS && !options->plan.on_screen)
        mention_workers(options, pid);
    session_free(session);
    return status;
}
