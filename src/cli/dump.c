#include "cli/closing.h"
#include "cli/commands.h"
#include "cli/dump/print.h"
#include "cli/say.h"
#include "cli/target.h"
#include "survey/locals.h"

static void read_locals(const SessionOptions *options, ProcessDump *process)
{
    LocalsRequest request = {.unmasked = options->unmasked,
                             .may_preempt = options->capture != CAPTURE_PASSIVE,
                             .threads = true,
                             .tasks = process->census && process->census->tasks.count};
    Error error;
    if (!locals_read(&process->segment->process, &request, &process->locals, &error))
        say("no locals could be read: %s", error.text);
    if (process->locals.left_out)
        say("the locals of %zu threads and tasks are left out: the others' fill 256 MiB",
            process->locals.left_out);
    dump_index_locals(process);
}

static int print_dump(const Options *options, Session *session)
{
    Snapshot snapshot = session_snapshot(session);
    Dump dump;
    dump_collect(&dump, &snapshot, &options->plan.options.lens);
    for (size_t at = 0; options->locals && at < dump.processes.count; at++)
        read_locals(&options->plan.options, &dump.processes.items[at]);
    SupervisorStatus outcome = session_outcome(session);
    int status = EXIT_FAILURE;
    if (dump.processes.count) {
        if (options->json)
            dump_print_json(&dump, stdout);
        else
            dump_print_text(&dump, session, stdout);
        status = finish_output();
        Report report = session_report(session);
        closing_say_native_remedy(&report);
        if (outcome.refusal.text[0])
            say("%s", outcome.refusal.text);
    } else {
        say("no stack could be read: %s",
            outcome.notice.text[0] ? outcome.notice.text : "the process did not answer in time");
    }
    dump_done(&dump);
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
    SessionPlan plan = options->plan;
    plan.options.heap = false; /* one census is enough, and it need not be paced */
    Session *session = session_open(&plan, pid, false, &error);
    if (session && session_start(session, &error)) {
        session_await_first_look(session);
        if (options->plan.options.heap)
            session_await_heaps(session);
        session_stop(session);
        status = print_dump(options, session);
    } else {
        status = say_failure(&error);
    }
    session_free(session);
    return status;
}
