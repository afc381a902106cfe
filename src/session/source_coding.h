/* Source files that name their encoding, as in "# -*- coding: latin-1 -*-". */
#pragma once

#include "base/buffer.h"

/* Turns such a file into UTF-8. Any other, and one that cannot be converted, stays as it is. */
void source_coding_decode(Buffer *text);
