/* A dump as text and as JSON. */
#pragma once

#include <stdio.h>

#include "cli/dump/dump.h"
#include "session/session.h"

/* The text folds the threads and tasks that are alike. Source lines come through the session. */
void dump_print_text(const Dump *dump, Session *session, FILE *out);
void dump_print_json(const Dump *dump, FILE *out);
