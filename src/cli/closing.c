#include "cli/closing.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/collisions.h"
#include "cli/heap_report.h"
#include "cli/say.h"
#include "cli/stats.h"
#include "model/origin.h"

enum { FINDINGS_SHOWN = 10, EPISODES_SHOWN = 100 };

bool closing_check(const Options *options, const Session *session, Error *error)
{
    return collisions_check(options, session_output_path(session), error) &&
           (!options->stats_path || stats_check(options->stats_path, error));
}

static void say_capture(const Report *report)
{
    Buffer others = {0};
    for (Capture method = CAPTURE_PREEMPT; method < CAPTURE_COUNT; method++)
        if (method != report->capture.method && report->ticks_by_capture[method])
            buffer_format(&others, "; %s for %s of %s ticks", CAPTURE_NAMES[method],
                          text_count(report->ticks_by_capture[method]).text,
                          text_count(report->tick_count).text);
    say("capture: %s (%s)%s", CAPTURE_NAMES[report->capture.method], report->capture.reason,
        buffer_text(&others));
    vec_done(&others);
}

void closing_say_native_remedy(const Report *report)
{
    Capture method = report->capture.method;
    if (report->counters.of[COUNTER_NO_REGISTERS] && method != CAPTURE_KERNEL &&
        method != CAPTURE_STOP)
        say("native frames of a running thread need --capture kernel, as root, or --capture stop, "
            "which pauses it");
}

static void say_summary(const Report *report)
{
    if (report->tick_count) {
        char others[64] = "";
        if (report->process_count > 1)
            snprintf(others, sizeof others, " and %s more",
                     text_count(report->process_count - 1).text);
        int64_t elapsed_ns = MAX(report->end_ns - report->start_ns, 1);
        say("%s samples of process %d (Python %s)%s in %s, at %.*f Hz (asked: %.7g), using %.1f%% "
            "of a core",
            text_count(report->counters.of[COUNTER_SAMPLES]).text, report->process.pid,
            report->process.version, others, text_duration(elapsed_ns).text,
            report_rate_hz(report) < 10 ? 2 : 0, report_rate_hz(report),
            report_requested_hz(report), 100 * (double)report->own_cpu_ns / (double)elapsed_ns);
        say_capture(report);
    }
    for (Counter counter = 0; counter < COUNTER_COUNT; counter++)
        if (COUNTER_INFO[counter].is_loss && report->counters.of[counter])
            say("%s: %s", COUNTER_INFO[counter].words,
                text_count(report->counters.of[counter]).text);
    closing_say_native_remedy(report);
}

static void say_findings(const Findings *findings, bool episodes)
{
    const char *word = episodes ? "episode" : "finding";
    size_t limit = episodes ? EPISODES_SHOWN : FINDINGS_SHOWN;
    size_t count = 0;
    for (size_t at = 0; at < findings->list.count; at++)
        if (findings->list.items[at].is_episode == episodes && ++count <= limit)
            say("%s: %s", word, findings->list.items[at].sentence);
    if (count > limit)
        say("and %zu more %ss, which --stats lists", count - limit, word);
}

static void open_in_browser(const Delivery *written)
{
    const Format *format = written->order.format;
    char *path = realpath(output_path(written->output), NULL);
    if (!format->is_page || !path) {
        say("--browser opens only HTML files, such as those of --flamegraph");
        free(path);
        return;
    }
    /* $BROWSER is a list of commands, in which %s may stand for the page. */
    const char *list = getenv("BROWSER");
    list = list && *list ? list : "xdg-open";
    char *browser = alloc_format("%.*s", (int)strcspn(list, ":"), list);
    char *page = alloc_format("%s%s", path, format->write_folder ? "/index.html" : "");
    VEC(char *) words = {0};
    char *rest = browser;
    for (char *word; (word = strtok_r(rest, " ", &rest));)
        if (strcmp(word, "%s") != 0)
            vec_push(&words, word);
    vec_push(&words, page);
    vec_push(&words, NULL);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) /* it may outlive a pipeline */
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    int cause = posix_spawnp(NULL, words.items[0], &actions, NULL, words.items, environ);
    if (cause)
        say("cannot start %s: %s (set BROWSER)", words.items[0], strerror(cause));
    posix_spawn_file_actions_destroy(&actions);
    vec_done(&words);
    free(page);
    free(browser);
    free(path);
}

static void say_written(const Options *options, const Delivery *written)
{
    if (written->damage.text[0])
        say("%s", written->damage.text);
    Error message;
    delivery_describe(written, &message);
    if (strcmp(output_path(written->output), "-") != 0)
        say("%s", message.text);
    else if (written->why_empty)
        say("%s", written->why_empty);
    if (options->browser)
        open_in_browser(written);
}

static bool summarise(const Options *options, Session *session, Error *error)
{
    bool was_sampling = options->command != COMMAND_REPLAY;
    Report report = was_sampling || options->stats_path ? session_report(session) : (Report){0};
    Findings findings = session_findings(session);
    bool wants_heap = options->plan.options.heap && !options->plan.order.heap_lines;
    RunInventories inventories =
        wants_heap || options->stats_path ? session_inventories(session) : (RunInventories){0};
    if (wants_heap)
        heap_report_print_run(&inventories, stderr);
    if (was_sampling)
        say_summary(&report);
    say_findings(&findings, false);
    say_findings(&findings, true);
    if (origin_unmatched_own() && (options->plan.options.lens.own_code || options->plan.on_screen))
        say("--own %s matched no file that was sampled: give a package's import name, or a path as "
            "the target has it",
            origin_unmatched_own());
    bool written = !options->stats_path ||
                   stats_write(options->stats_path, &report, &findings, &inventories, error);
    run_inventories_done(&inventories);
    findings_done(&findings);
    return written;
}

/* An empty profile must not replace a file when the cause is that we could not sample at all. */
static bool check_outcome(const Options *options, Session *session, bool *has_result)
{
    *has_result = true;
    if (options->command == COMMAND_REPLAY)
        return true;
    SupervisorStatus outcome = session_outcome(session);
    if (outcome.ending == END_FAILED) {
        *has_result = session_report(session).tick_count > 0;
        say("%s", outcome.notice.text);
        return false;
    }
    if (outcome.refusal.text[0])
        say("%s", outcome.refusal.text);
    else if (outcome.ending == END_TARGET_GONE && options->command == COMMAND_ATTACH)
        say("%s", outcome.notice.text);
    *has_result = outcome.attached || !outcome.refusal.text[0];
    return *has_result;
}

int closing_finish(const Options *options, Session *session)
{
    bool has_result;
    int status = check_outcome(options, session, &has_result) ? EXIT_SUCCESS : EXIT_FAILURE;
    if (!has_result)
        return status;
    ProgressLine line;
    const Delivery *written;
    Error error;
    Error stats_error;
    bool is_whole = session_deliver(session, progress_line_start(&line), &written, &error);
    progress_line_erase(&line);
    if (!summarise(options, session, &stats_error))
        status = say_failure(&stats_error);
    if (written)
        say_written(options, written);
    else if (keep_is_set(options->plan.keep) && is_whole)
        say("wrote %s: open it with tachyon-top replay --live", options->plan.order.path);
    if (!is_whole)
        status = say_failure(&error);
    if (session_rescued_path(session))
        say("the samples are kept in %s: convert it with tachyon-top replay --%s",
            session_rescued_path(session), options->plan.order.format->name);
    return status;
}
