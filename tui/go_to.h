/* Moving the window to a time or a range that the user names. */
#pragma once

#include "tui/app.h"

/* Loads that part of a long recording if need be. False, and the user is told, when the history
 * does not hold it. */
bool go_to_range(App *app, int64_t from_ns, int64_t to_ns);

/* "03:12", "-5m", or two such with "to" between them. */
void go_to_typed(App *app, const char *text);

/* The first call marks the window; the second widens the window to take in the marked one. */
void go_to_mark(App *app);
