#include "cli/say.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

#define FIRST_DRAW_NS (300 * NS_PER_MS)
#define REDRAW_NS (100 * NS_PER_MS)

void print_text(const char *text, FILE *out)
{
    Buffer printable = {0};
    text_add_printable(&printable, text, "");
    fputs(buffer_text(&printable), out);
    vec_done(&printable);
}

void say(const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    Buffer printable = {0};
    text_add_printable(&printable, text, "");
    fprintf(stderr, "tachyon-top: %s\n", buffer_text(&printable));
    vec_done(&printable);
}

int say_failure(const Error *error)
{
    say("%s", error->text);
    return EXIT_FAILURE;
}

int finish_output(void)
{
    if ((fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE)
        return EXIT_SUCCESS;
    say("cannot write to standard output: %s", strerror(errno));
    return EXIT_FAILURE;
}

void progress_line_erase(ProgressLine *line)
{
    if (line->is_drawn)
        fputs("\r\033[K", stderr);
    line->is_drawn = false;
}

static void draw_progress(void *context, unsigned permille)
{
    ProgressLine *line = context;
    if (permille == PROGRESS_DONE) { /* the result may be about to use the terminal */
        progress_line_erase(line);
    } else if (clock_now_ns() >= line->next_draw_ns) {
        fprintf(stderr, "\rtachyon-top: converting, %u%%\033[K", permille / 10);
        *line = (ProgressLine){clock_now_ns() + REDRAW_NS, true};
    }
}

Progress progress_line_start(ProgressLine *line)
{
    *line = (ProgressLine){.next_draw_ns = clock_now_ns() + FIRST_DRAW_NS};
    return (Progress){isatty(STDERR_FILENO) ? draw_progress : NULL, line};
}
