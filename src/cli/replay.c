#include "cli/closing.h"
#include "cli/commands.h"
#include "cli/say.h"
#include "cli/target.h"
#include "tui/tui.h"

int command_replay(const Options *options)
{
    Error error;
    if (!target_check_screen(options, &error))
        return say_failure(&error);
    ProgressLine line;
    Session *session = session_open_recording(
        &options->plan, options->operands, options->file_count, progress_line_start(&line), &error);
    if (!session || !closing_check(options, session, &error)) {
        session_free(session);
        return say_failure(&error);
    }
    int status = !options->plan.on_screen || tui_run(session, &error)
                     ? closing_finish(options, session)
                     : say_failure(&error);
    session_free(session);
    return status;
}
