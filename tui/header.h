/* The rows above every view: the target, the sampling, the meters, the history, the worst finding.
 */
#pragma once

#include "tui/app.h"

/* Where things were drawn, for the mouse. What is not shown has no height. */
typedef struct {
    Area strip, finding, workers;
} HeaderPlaces;

/* Cuts its rows off the top of the area. It draws the strip and the findings as they last were. */
HeaderPlaces header_draw(App *app, Area *area, HeaderSize size);

size_t header_strip_cells(int screen_width);
