#include "model/feed.h"

Feed *feed_new(const ProcessInfo *process, size_t ring_bytes)
{
    Feed *feed = alloc_zeroed(1, sizeof *feed);
    feed->process = *process;
    ring_init(&feed->ring, ring_bytes);
    pthread_mutex_init(&feed->lock, NULL);
    return feed;
}

void feed_free(Feed *feed)
{
    mail_done(&feed->mail);
    pthread_mutex_destroy(&feed->lock);
    ring_done(&feed->ring);
    free(feed);
}

void feed_post_name(Feed *feed, ThreadId tid, const char *clean_name)
{
    ThreadName name = {tid, alloc_string(clean_name)};
    pthread_mutex_lock(&feed->lock);
    vec_push(&feed->mail.names, name);
    pthread_mutex_unlock(&feed->lock);
}

void feed_post_census(Feed *feed, Census *census)
{
    pthread_mutex_lock(&feed->lock);
    vec_push(&feed->mail.censuses, census);
    pthread_mutex_unlock(&feed->lock);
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
    for (size_t at = 0; at < mail->censuses.count; at++)
        census_release(mail->censuses.items[at]);
    vec_done(&mail->names);
    vec_done(&mail->censuses);
}
