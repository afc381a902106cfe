/* One file to be written: checked first, then filled from a source. It starts zeroed. */
#pragma once

#include "export/output.h"
#include "session/sources.h"

typedef struct {
    const Format *format; /* NULL for none */
    const char *path;     /* as output_open() takes it */
    const char *baseline; /* a recording's path, for a format that needs one */
    bool uncompressed, with_source;
    const char *sort;
    long limit;
    bool no_summary;
    bool heap_lines; /* in place of the samples */
} Order;

typedef struct {
    Order order;
    Output *output;
    Source *baseline;
    const char *why_empty; /* after the write; NULL when it has samples */
    Error damage;          /* after the write: what could not be read, or "" */
} Delivery;

/* Fails if the baseline cannot be read or the path cannot be written. */
bool delivery_open(Delivery *delivery, const Order *order, pid_t pid, Error *error);
bool delivery_write(Delivery *delivery, Source *source, const LensOptions *lens, Sources *sources,
                    Error *error);
void delivery_close(Delivery *delivery);

/* "wrote FILE: how to open it" */
void delivery_describe(const Delivery *delivery, Error *message);
