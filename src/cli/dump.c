#include "cli/commands.h"
#include "cli/moment.h"
#include "cli/say.h"
#include "cli/target.h"

static int print_moment(const Options *options, Session *session)
{
    Snapshot snapshot = session_snapshot(session);
    Moment moment = moment_of(&snapshot);
    SupervisorStatus outcome = session_outcome(session);
    int status = EXIT_FAILURE;
    if (moment.processes.count) {
        if (options->json)
            moment_print_json(&moment, stdout);
        else
            moment_print_text(&moment, options->plan.options.lens.async, stdout);
        status = finish_output();
        if (outcome.refusal.text[0])
            say("%s", outcome.refusal.text);
    } else {
        say("no stack could be read: %s",
            outcome.notice.text[0] ? outcome.notice.text : "the process did not answer in time");
    }
    moment_done(&moment);
    snapshot_done(&snapshot);
    return status;
}

int command_dump(const Options *options)
{
    Error error;
    int status;
    pid_t pid = target_choose(options, &error, &status);
    if (!pid)
        return status;
    if (error.text[0])
        say("%s", error.text);
    Session *session = session_open(&options->plan, pid, false, &error);
    if (session && session_start(session, &error)) {
        session_await_first_look(session);
        session_stop(session);
        status = print_moment(options, session);
    } else {
        status = say_failure(&error);
    }
    session_free(session);
    return status;
}
