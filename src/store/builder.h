/* Turns one process's ticks and mail into segments. The cost is for each change, not for each
 * thread at each tick. It takes no lock and reads no clock. */
#pragma once

#include "store/feed.h"
#include "store/migration.h"

typedef struct Builder Builder;

/* Its segments' ids are in `symbols`. What comes in another table goes through `incoming`, which
 * builders on one thread may share. */
Builder *builder_new(const ProcessInfo *process, Symbols *symbols, int64_t stall_ns,
                     Projection *incoming);
void builder_free(Builder *builder);

void builder_set_namer(Builder *builder, StackNamer namer);
void builder_set_capture(Builder *builder, const CaptureInfo *capture);
int64_t builder_interval_ns(const Builder *builder);
void builder_set_tick_symbols(Builder *builder, Symbols *symbols); /* takes the reference */
void builder_add_tick(Builder *builder, const Buffer *record);     /* a FEED_TICK */
void builder_add_mail(Builder *builder, const Mail *mail);
void builder_count(Builder *builder, Counter counter, uint64_t amount);

/* Whether to seal before anything of that time is added: a new second, or a large segment. */
bool builder_is_due(const Builder *builder, int64_t time_ns);
bool builder_has_ticks(const Builder *builder); /* since the last seal */

/* Moves all that it holds to another table. */
void builder_migrate(Builder *builder, Migration *migration, Symbols *to);

/* The finished segment. The builder goes on with an empty one. */
Segment *builder_seal(Builder *builder, bool is_last);

/* An open copy of the segment so far, or NULL when it would say nothing. */
Segment *builder_peek(Builder *builder);
