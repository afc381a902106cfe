#include "store/feed.h"

#include "base/clock.h"

Feed *feed_new(const ProcessInfo *process, Epochs *epochs, size_t ring_bytes)
{
    Feed *feed = alloc_zeroed(1, sizeof *feed);
    feed->process = *process;
    feed->epochs = epochs;
    ring_init(&feed->ring, ring_bytes);
    pthread_mutex_init(&feed->lock, NULL);
    return feed;
}

void feed_free(Feed *feed)
{
    Buffer bytes = {0};
    while (ring_read(&feed->ring, &bytes))
        if (*(const FeedRecordKind *)bytes.items == FEED_SYMBOLS)
            symbols_free(((const SymbolsRecord *)bytes.items)->symbols);
    vec_done(&bytes);
    mail_done(&feed->mail);
    pthread_mutex_destroy(&feed->lock);
    ring_done(&feed->ring);
    free(feed);
}

bool feed_renew_symbols(Feed *feed, Symbols **symbols)
{
    Symbols *newer = epochs_newer(feed->epochs, *symbols);
    if (!newer)
        return false;
    symbols_free(*symbols);
    *symbols = newer;
    return true;
}

bool feed_renew_ring_symbols(Feed *feed, Symbols **symbols)
{
    SymbolsRecord record = {FEED_SYMBOLS, epochs_newer(feed->epochs, *symbols)};
    if (!record.symbols)
        return false;
    /* The builder holds the old table until it reads this, so freeing it is seldom our work. */
    Symbols *newer = symbols_retain(record.symbols);
    bool written = ring_write(&feed->ring, &record, sizeof record);
    symbols_free(written ? *symbols : newer);
    if (written)
        *symbols = newer;
    else
        symbols_free(record.symbols);
    return written;
}

void feed_post_name(Feed *feed, ThreadId tid, const char *clean_name)
{
    ThreadName name = {tid, alloc_string(clean_name)};
    pthread_mutex_lock(&feed->lock);
    vec_push(&feed->mail.names, name);
    pthread_mutex_unlock(&feed->lock);
}

void feed_post_census(Feed *feed, Census *census, Symbols *symbols)
{
    pthread_mutex_lock(&feed->lock);
    vec_push(&feed->mail.censuses, (PostedCensus){census, symbols_retain(symbols)});
    pthread_mutex_unlock(&feed->lock);
}

void feed_post_waits(Feed *feed, const WaitAnswers *answers, Symbols *symbols)
{
    PostedWaits posted = {.symbols = symbols_retain(symbols)};
    vec_copy(&posted.answers, answers);
    pthread_mutex_lock(&feed->lock);
    vec_push(&feed->mail.waits, posted);
    pthread_mutex_unlock(&feed->lock);
}

void feed_post_gauge(Feed *feed, GaugeKind gauge, int64_t time_ns, int64_t value)
{
    GaugeReading reading = {time_ns / NS_PER_US * NS_PER_US, MAX(value, 0), gauge, false};
    pthread_mutex_lock(&feed->lock);
    vec_push(&feed->mail.gauges, reading);
    pthread_mutex_unlock(&feed->lock);
}

void feed_post_inventory(Feed *feed, Inventory *inventory)
{
    vec_trim(&inventory->rows);
    vec_trim(&inventory->text);
    pthread_mutex_lock(&feed->lock);
    vec_push(&feed->mail.inventories, inventory);
    pthread_mutex_unlock(&feed->lock);
}

HeapWish feed_heap_wish(const Feed *feed)
{
    const HeapDemand *demand = feed->heap_demand;
    int pid = demand->shown_pid;
    HeapWish wish = demand->wish;
    return pid == feed->process.pid ? MAX(wish, HEAP_SHOWN) : wish;
}

Mail feed_take_mail(Feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    Mail mail = feed->mail;
    feed->mail = (Mail){0};
    pthread_mutex_unlock(&feed->lock);
    return mail;
}

void mail_done(Mail *mail)
{
    for (size_t at = 0; at < mail->names.count; at++)
        free(mail->names.items[at].name);
    for (size_t at = 0; at < mail->censuses.count; at++) {
        census_release(mail->censuses.items[at].census);
        symbols_free(mail->censuses.items[at].symbols);
    }
    for (size_t at = 0; at < mail->waits.count; at++) {
        vec_done(&mail->waits.items[at].answers);
        symbols_free(mail->waits.items[at].symbols);
    }
    vec_done(&mail->waits);
    vec_done(&mail->names);
    vec_done(&mail->gauges);
    for (size_t at = 0; at < mail->inventories.count; at++)
        inventory_release(mail->inventories.items[at]);
    vec_done(&mail->inventories);
    vec_done(&mail->censuses);
}
