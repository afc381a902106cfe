/* The whole screen: the header, the tabs, the view, the status line and the key bar. */
#pragma once

#include "tui/header.h"

typedef struct {
    HeaderPlaces header;
    Area tabs, body, keybar;
} ScreenAreas;

ScreenAreas layout_draw(App *app);
void layout_click(App *app, const ScreenAreas *layout, int y, int x);

/* Says so, if the terminal is below the least size. */
bool layout_refuses_size(void);
