/* Copies segments into another symbol table. Whatever gains an id in a Segment needs a line in
 * migration.c. */
#pragma once

#include "model/projection.h"
#include "model/segment.h"

typedef struct {
    Segment *from, *to; /* owned references */
} MigratedSegment;

/* A zeroed one is ready. */
typedef struct {
    Projection projection;
    MAP(ProcessKey, MigratedSegment) latest; /* so that neighbours go on sharing a census */
} Migration;

/* A copy whose ids are in `to`. The caller releases both. */
Segment *migration_copy(Migration *migration, Segment *segment, Symbols *to);
void migration_done(Migration *migration);
