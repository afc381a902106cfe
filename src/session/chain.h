/* Two sources, one after the other. */
#pragma once

#include "model/source.h"

/* Told of every step of a pass, and of its end with PROGRESS_DONE. */
typedef struct {
    void (*tell)(void *context, unsigned permille); /* may be NULL */
    void *context;
} Progress;

enum { PROGRESS_DONE = 1001 };

/* Borrows both. `first` may be NULL. */
Source *chain_source(Source *first, Source *second, Progress progress);
