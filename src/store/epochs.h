/* Which symbol table is current. An epoch lasts until its table is full: the aggregator then moves
 * what is still in use to a new one, and the old dies with its last reference. */
#pragma once

#include <pthread.h>

#include "model/symbols.h"

typedef struct {
    pthread_mutex_t lock; /* held to take a reference to `current`, or to replace it */
    _Atomic(Symbols *) current;
} Epochs;

void epochs_init(Epochs *epochs, Symbols *first); /* retains it */
void epochs_done(Epochs *epochs);
void epochs_begin(Epochs *epochs, Symbols *next); /* likewise */

/* A reference to the current table, or NULL if that is `held` already. Never waits, unless `held`
 * is NULL: at a bad moment it returns NULL, and the next call tells. */
Symbols *epochs_newer(Epochs *epochs, const Symbols *held);
