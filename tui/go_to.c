#include "tui/go_to.h"

#include <string.h>

#include "base/clock.h"
#include "session/time_spec.h"
#include "tui/cells.h"

#define MOMENT_NS (10 * NS_PER_S) /* shown around a single time, in place of the whole run */

static RunExtent extent_of(App *app)
{
    const Snapshot *snapshot = &app->picture.snapshot;
    RunExtent extent = {snapshot->run.start_wall_ns, snapshot->start_ns, snapshot->end_ns};
    session_extent(app->session, &extent.start_ns, &extent.end_ns);
    return extent;
}

bool go_to_range(App *app, int64_t from_ns, int64_t to_ns)
{
    const Snapshot *snapshot = &app->picture.snapshot;
    RunExtent extent = extent_of(app);
    if (to_ns <= extent.start_ns || from_ns >= extent.end_ns) {
        app_say(app, STYLE_WARNING, "That is outside the history: %s.", extent_text(&extent).text);
        return false;
    }
    from_ns = MAX(from_ns, extent.start_ns);
    to_ns = MIN(to_ns, extent.end_ns);
    if (from_ns < snapshot->start_ns || to_ns > snapshot->end_ns) {
        Error error;
        if (!session_load_around(app->session, from_ns + (to_ns - from_ns) / 2, &error)) {
            app_say(app, STYLE_BAD, "%s", error.text);
            return false;
        }
        app->paused = false;
        app_poll(app, true);
    }
    scope_jump(&app->scope, from_ns, to_ns);
    app_apply_scope(app);
    return true;
}

static void go_and_say(App *app, int64_t from_ns, int64_t to_ns)
{
    if (!go_to_range(app, from_ns, to_ns))
        return;
    const Snapshot *snapshot = &app->picture.snapshot;
    from_ns = MAX(from_ns, snapshot->start_ns);
    to_ns = MIN(to_ns, snapshot->end_ns);
    app_say(app, STYLE_PLAIN, "Showing %s to %s. x compares it with the rest; L leaves it.",
            figure_moment(&snapshot->run, from_ns).text, figure_moment(&snapshot->run, to_ns).text);
}

/* Cuts the text after its first time, and returns the second or NULL. A date has dashes too. */
static const char *split_range(char *text)
{
    static const char *const SEPARATORS[] = {" to ", " - ", "..", "-"};
    for (size_t at = 0; at < COUNT_OF(SEPARATORS); at++) {
        TimeSpec whole;
        char *found = strstr(text + 1, SEPARATORS[at]);
        if (found && !time_spec_parse(text, &whole, NULL)) {
            *found = '\0';
            return found + strlen(SEPARATORS[at]);
        }
    }
    return NULL;
}

static bool resolve(const char *text, const RunExtent *extent, int64_t after_ns, int64_t *time_ns,
                    Error *error)
{
    TimeSpec spec;
    return time_spec_parse(text, &spec, error) &&
           time_spec_resolve(&spec, extent, after_ns, time_ns, error);
}

void go_to_typed(App *app, const char *text)
{
    if (!*text)
        return;
    char *first = alloc_string(text);
    const char *second = split_range(first);
    RunExtent extent = extent_of(app);
    int64_t from_ns;
    int64_t to_ns = 0;
    Error error;
    if (!resolve(first, &extent, -1, &from_ns, &error) ||
        (second && !resolve(second, &extent, MAX(from_ns, 0), &to_ns, &error))) {
        app_say(app, STYLE_WARNING, "That is no time: %s", error.text);
    } else if (!second) {
        int64_t length_ns = app->scope.length_ns ? app->scope.length_ns : MOMENT_NS;
        length_ns = MIN(length_ns, MAX((extent.end_ns - extent.start_ns) / 2, NS_PER_MS));
        go_and_say(app, from_ns - length_ns / 2, from_ns + length_ns / 2);
    } else if (to_ns <= from_ns) {
        app_say(app, STYLE_WARNING, "That range ends before it begins.");
    } else {
        go_and_say(app, from_ns, to_ns);
    }
    free(first);
}

void go_to_mark(App *app)
{
    Scope *scope = &app->scope;
    const LensOptions *lens = &app->picture.lens;
    int64_t to_ns = lens->to_ns ? lens->to_ns : app->picture.snapshot.end_ns;
    if (scope->marked_to_ns) {
        go_and_say(app, MIN(scope->marked_from_ns, lens->from_ns), MAX(scope->marked_to_ns, to_ns));
        scope->marked_to_ns = 0;
        return;
    }
    scope->marked_from_ns = lens->from_ns;
    scope->marked_to_ns = to_ns;
    app_say(app, STYLE_WARNING,
            "Marked. Move to the range's other end with [, ] or g, and press M again.");
}
