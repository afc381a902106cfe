#include "tui/style.h"

#include <stdlib.h>

enum { DEFAULT = -1 };

static const struct {
    short foreground, background;
    short rich_background; /* where there are 256 colours; 0 for the same */
    attr_t with_colour, without_colour;
} LOOKS[STYLE_COUNT] = {
    [STYLE_PLAIN] = {DEFAULT, DEFAULT, 0, A_NORMAL, A_NORMAL},
    [STYLE_STRONG] = {DEFAULT, DEFAULT, 0, A_BOLD, A_BOLD},
    [STYLE_FAINT] = {DEFAULT, DEFAULT, 0, A_DIM, A_DIM},
    [STYLE_LABEL] = {COLOR_CYAN, DEFAULT, 0, A_NORMAL, A_NORMAL},
    [STYLE_GOOD] = {COLOR_GREEN, DEFAULT, 0, A_NORMAL, A_NORMAL},
    [STYLE_WARNING] = {COLOR_YELLOW, DEFAULT, 0, A_NORMAL, A_BOLD},
    [STYLE_BAD] = {COLOR_RED, DEFAULT, 0, A_BOLD, A_BOLD},
    [STYLE_GC] = {COLOR_MAGENTA, DEFAULT, 0, A_NORMAL, A_NORMAL},
    [STYLE_NATIVE] = {COLOR_GREEN, DEFAULT, 0, A_NORMAL, A_NORMAL},
    [STYLE_HEADING] = {COLOR_BLACK, COLOR_GREEN, 0, A_NORMAL, A_UNDERLINE},
    [STYLE_SORTED_HEADING] = {COLOR_BLACK, COLOR_CYAN, 0, A_NORMAL, A_UNDERLINE | A_BOLD},
    [STYLE_SELECTED] = {COLOR_BLACK, COLOR_CYAN, 0, A_NORMAL, A_REVERSE},
    [STYLE_BUTTON] = {COLOR_BLACK, COLOR_CYAN, 0, A_NORMAL, A_REVERSE},
    [STYLE_TAB] = {COLOR_BLACK, COLOR_GREEN, 0, A_NORMAL, A_REVERSE},
    [STYLE_SETTING] = {COLOR_BLACK, COLOR_YELLOW, 0, A_NORMAL, A_REVERSE},
    [STYLE_ALARM] = {COLOR_WHITE, COLOR_RED, 0, A_BOLD, A_REVERSE | A_BOLD},
    [STYLE_WINDOW] = {COLOR_YELLOW, DEFAULT, 0, A_BOLD | A_UNDERLINE, A_BOLD | A_UNDERLINE},
    [STYLE_FLAME_USER] = {COLOR_BLACK, COLOR_YELLOW, 215, A_NORMAL, A_BOLD | A_UNDERLINE},
    [STYLE_FLAME_STDLIB] = {COLOR_BLACK, COLOR_CYAN, 110, A_NORMAL, A_DIM | A_UNDERLINE},
    [STYLE_FLAME_PACKAGE] = {COLOR_BLACK, COLOR_GREEN, 150, A_NORMAL, A_UNDERLINE},
    [STYLE_FLAME_NATIVE] = {COLOR_BLACK, COLOR_RED, 181, A_NORMAL, A_BOLD},
    [STYLE_FLAME_MARKER] = {COLOR_BLACK, COLOR_WHITE, 250, A_NORMAL, A_DIM},
    [STYLE_FLAME_MATCH] = {COLOR_BLACK, COLOR_MAGENTA, 213, A_NORMAL, A_REVERSE},
    [STYLE_FLAME_SELECTED] = {DEFAULT, DEFAULT, 0, A_REVERSE | A_BOLD, A_REVERSE | A_BOLD},
};

void styles_start(void)
{
    const char *no_colour = getenv("NO_COLOR");
    if ((no_colour && *no_colour) || !has_colors())
        return;
    start_color();
    use_default_colors();
    for (Style style = STYLE_PLAIN + 1; style < STYLE_COUNT; style++) {
        short background = LOOKS[style].background;
        if (COLORS >= 256 && LOOKS[style].rich_background)
            background = LOOKS[style].rich_background;
        init_pair((short)style, LOOKS[style].foreground, background);
    }
}

void style_use(Style style)
{
    if (COLORS > 0) /* it stays 0 until start_color() */
        attr_set(LOOKS[style].with_colour, (short)style, NULL);
    else
        attr_set(LOOKS[style].without_colour, 0, NULL);
}
