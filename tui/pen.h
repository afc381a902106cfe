/* Drawing along one row, within bounds. Any bytes may be passed as text: control characters, and
 * those that the locale lacks, are spelled out, and our own signs fall back to ASCII. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "tui/style.h"

typedef struct {
    int top, left, height, width;
} Area;

typedef struct {
    int y, x;
    int end;     /* the first column that it may not touch */
    Style cover; /* unless STYLE_PLAIN, everything is drawn in this style */
} Pen;

Area area_of_screen(void);
Area area_take_top(Area *area, int height); /* cuts it off `area` */
Area area_take_bottom(Area *area, int height);
bool area_holds(Area area, int y, int x);

Pen pen_on(Area area, int row); /* a row outside the area gives a pen with no room */
int pen_room(const Pen *pen);

/* A pen for the next, or the last, `width` columns, which `pen` then leaves alone. */
Pen pen_take(Pen *pen, int width);
Pen pen_take_right(Pen *pen, int width);

void pen_fill(Pen *pen, Style style); /* paints the rest of its room, and does not move */
void pen_cover(Pen *pen, Style style);
void pen_skip(Pen *pen, int width);

/* Text that does not fit ends in an ellipsis, or with pen_tail() begins with one. */
void pen_text(Pen *pen, Style style, const char *text);
void pen_tail(Pen *pen, Style style, const char *text);
void pen_format(Pen *pen, Style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* At the right edge of its room, which shrinks. */
void pen_right(Pen *pen, Style style, const char *text);

/* As many whole words as fit. Returns the rest, which is "" at the end. */
const char *pen_words(Pen *pen, Style style, const char *text);

/* Wraps text over the area's rows. Returns how many it used. */
int area_paragraph(Area area, Style style, const char *text);
int paragraph_height(const char *text, int width);

/* What stands in a view that has nothing to show. */
void area_notice(Area area, const char *text);

int text_width(const char *text); /* in columns, as it would be drawn */
