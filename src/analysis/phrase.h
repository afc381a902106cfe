/* Names from the target as they stand in a sentence: printable and short. As with a Figure, the
 * result lasts to the end of the statement. */
#pragma once

#include "model/symbols.h"

enum { PHRASE_NAME_BYTES = 64 }; /* a longer name is cut */

typedef struct {
    char text[2 * PHRASE_NAME_BYTES + 32];
} Phrase;

Phrase phrase_of_name(const char *name);
Phrase phrase_of_function(const Symbols *symbols, FunctionId function);
Phrase phrase_of_frame(const Symbols *symbols, FrameId id); /* load (app.py:12); accepts 0 */
