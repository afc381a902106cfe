#include "store/epochs.h"

void epochs_init(Epochs *epochs, Symbols *first)
{
    pthread_mutex_init(&epochs->lock, NULL);
    epochs->current = symbols_retain(first);
}

void epochs_done(Epochs *epochs)
{
    symbols_free(epochs->current);
    pthread_mutex_destroy(&epochs->lock);
}

void epochs_begin(Epochs *epochs, Symbols *next)
{
    pthread_mutex_lock(&epochs->lock);
    Symbols *old = epochs->current;
    epochs->current = symbols_retain(next);
    pthread_mutex_unlock(&epochs->lock);
    symbols_free(old);
}

Symbols *epochs_newer(Epochs *epochs, const Symbols *held)
{
    if (epochs->current == held ||
        (held ? pthread_mutex_trylock(&epochs->lock) : pthread_mutex_lock(&epochs->lock)) != 0)
        return NULL;
    Symbols *current = symbols_retain(epochs->current);
    pthread_mutex_unlock(&epochs->lock);
    return current;
}
