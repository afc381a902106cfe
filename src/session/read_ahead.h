/* A source that is read on a thread of its own, a few megabytes ahead of its user. Decoding a long
 * recording costs more than most uses of it. */
#pragma once

#include "model/source.h"

Source *read_ahead_source(Source *inner); /* takes it */
