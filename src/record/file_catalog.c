#include "record/file_catalog.h"

#include <pthread.h>

#include "base/map.h"
#include "base/vec.h"

enum { VERSIONS_OF_A_FILE = 256 };

typedef VEC(FileVersion *) Versions;

struct FileCatalog {
    pthread_mutex_t lock;
    Versions all; /* owned */
    MAP(const char *, Versions) by_path;
    size_t text_bytes;
};

FileCatalog *file_catalog_new(void)
{
    FileCatalog *catalog = alloc_zeroed(1, sizeof *catalog);
    pthread_mutex_init(&catalog->lock, NULL);
    return catalog;
}

void file_catalog_free(FileCatalog *catalog)
{
    for (size_t at = 0; at < catalog->all.count; at++) {
        free((char *)catalog->all.items[at]->path);
        free((char *)catalog->all.items[at]->text);
        free(catalog->all.items[at]);
    }
    for (size_t at = 0; at < catalog->by_path.count; at++)
        vec_done(&catalog->by_path.items[at].value);
    vec_done(&catalog->all);
    map_done(&catalog->by_path);
    pthread_mutex_destroy(&catalog->lock);
    free(catalog);
}

static bool is_known(const Versions *versions, const FileVersion *version)
{
    for (size_t at = 0; at < versions->count; at++) {
        const FileVersion *known = versions->items[at];
        if (file_version_is_like(known, version) && known->only_pid == version->only_pid &&
            known->modified_wall_ns == version->modified_wall_ns && (known->text || !version->text))
            return true;
    }
    return false;
}

static void add(FileCatalog *catalog, FileVersion version)
{
    if (catalog->text_bytes + version.size_bytes > FILE_CATALOG_TEXT_BYTES)
        version.text = NULL;
    Versions *versions = map_slot(&catalog->by_path, version.path);
    if (versions->count == VERSIONS_OF_A_FILE || is_known(versions, &version))
        return;
    version.path = alloc_string(version.path);
    if (version.text) {
        version.text = alloc_copy(version.text, version.size_bytes);
        catalog->text_bytes += version.size_bytes;
    }
    vec_push(versions, alloc_copy(&version, sizeof version));
    vec_push(&catalog->all, *vec_last(versions));
}

void file_catalog_add(FileCatalog *catalog, const FileVersion *version)
{
    pthread_mutex_lock(&catalog->lock);
    if (catalog->all.count < FILE_CATALOG_VERSIONS)
        add(catalog, *version);
    pthread_mutex_unlock(&catalog->lock);
}

const FileVersion *file_catalog_get(FileCatalog *catalog, size_t index)
{
    pthread_mutex_lock(&catalog->lock);
    const FileVersion *version = index < catalog->all.count ? catalog->all.items[index] : NULL;
    pthread_mutex_unlock(&catalog->lock);
    return version;
}

/* The process's own comes first; then the newest from before it began; then the oldest. */
static bool fits_better(const FileVersion *one, const FileVersion *other, int64_t started_ns)
{
    if (one->only_pid != other->only_pid)
        return one->only_pid != 0;
    return one->since_wall_ns > other->since_wall_ns
               ? one->since_wall_ns <= started_ns
               : one->since_wall_ns < other->since_wall_ns && other->since_wall_ns > started_ns;
}

bool file_catalog_find(FileCatalog *catalog, const ProcessInfo *process, const char *path,
                       FileVersion *found)
{
    pthread_mutex_lock(&catalog->lock);
    const Versions *versions = map_find(&catalog->by_path, path);
    const FileVersion *best = NULL;
    for (size_t at = 0; versions && at < versions->count; at++) {
        const FileVersion *version = versions->items[at];
        if ((!version->only_pid || version->only_pid == process->pid) &&
            (!best || fits_better(version, best, process->started_wall_ns)))
            best = version;
    }
    if (best)
        *found = *best;
    for (size_t at = 0; best && !found->text && at < versions->count; at++)
        if (file_version_is_like(versions->items[at], best))
            found->text = versions->items[at]->text;
    pthread_mutex_unlock(&catalog->lock);
    return best;
}
