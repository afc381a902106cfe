/* Whether the libraries that schedule tasks are as we assume, and which releases they are. */
#pragma once

#include "cpython/survey.h"

typedef enum {
    LIBRARY_GREENLET,
    LIBRARY_GEVENT,
    LIBRARY_EVENTLET,
    LIBRARY_TRIO,
    LIBRARY_ANYIO,
    LIBRARY_COUNT
} Library;

typedef unsigned Libraries;
#define LIBRARY(id) (1U << LIBRARY_##id)

/* A zeroed one is ready. */
typedef struct {
    uint64_t stamp;    /* of the modules that were checked */
    Libraries lacking; /* something that we rely on */
    Libraries named;
    Buffer versions[LIBRARY_COUNT];
} Releases;

/* The libraries whose modules show that they do not fit. It reads only after an import. */
Libraries releases_check(Releases *releases, Survey *survey);

/* Adds "greenlet 1.1.2, so its greenlets are left out", and so on for each. */
void releases_describe(Releases *releases, Survey *survey, Libraries unfit, Buffer *out);
void releases_done(Releases *releases);
