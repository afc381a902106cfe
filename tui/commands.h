/* What keys and clicks do, when the view that is shown has no use for them. */
#pragma once

#include "tui/app.h"

void commands_key(App *app, int key);
void commands_act(App *app, Action action);
