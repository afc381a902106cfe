/* What things look like, with colour and without. Views name a meaning, never a colour. */
#pragma once

#include <curses.h>

typedef enum {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_FAINT,
    STYLE_LABEL,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_BAD,
    STYLE_GC,
    STYLE_NATIVE,
    STYLE_HEADING,
    STYLE_SORTED_HEADING,
    STYLE_SELECTED,
    STYLE_BUTTON,
    STYLE_TAB,
    STYLE_SETTING,
    STYLE_ALARM,
    STYLE_WINDOW,
    STYLE_FLAME_USER,
    STYLE_FLAME_STDLIB,
    STYLE_FLAME_PACKAGE,
    STYLE_FLAME_NATIVE,
    STYLE_FLAME_MARKER,
    STYLE_FLAME_MATCH,
    STYLE_FLAME_SELECTED,
    STYLE_COUNT
} Style;

/* Call it once curses has started. Honours NO_COLOR. */
void styles_start(void);

/* For what is drawn next. */
void style_use(Style style);
