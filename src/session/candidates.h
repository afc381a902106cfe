/* The Python processes that could be attached to. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"

typedef struct {
    pid_t pid;
    char user[32];
    char version[24];     /* "" when unknown */
    bool has_interpreter; /* and not just the library */
    double cpu_share;     /* of one core, recently */
    char command[512];    /* clean text */
    char refusal[256];    /* why it cannot be read; "" when it can */
} Candidate;

typedef VEC(Candidate) Candidates;

/* Busiest first: the descendants of `ancestor`, or with 0 all on the machine. It takes about a
 * tenth of a second, to measure their CPU. Release the result with vec_done(). */
Candidates candidates_list(pid_t ancestor);

/* The same at once, oldest first and with no `cpu_share`. */
Candidates candidates_find(pid_t ancestor);
