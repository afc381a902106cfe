/* Counts a process's descriptors by kind and peer, when growth_job.c asks. */
#include <dirent.h>
#include <fcntl.h>

#include "base/text.h"
#include "survey/job.h"
#include "target/descriptors.h"

enum { DESCRIPTORS_REST = 20, GROUP_ROWS = 30 };

#define SHORTEST_GAP_NS (2 * NS_PER_S)

typedef struct MAP_KEY {
    uint32_t kind, name; /* indexes into `texts` */
} GroupKey;

typedef struct {
    SET(const char *) texts;
    MAP(GroupKey, uint64_t) counts;
} Groups;

/* Files are told apart by their folders, and the clients of a server by their hosts. */
static const char *describe(const Descriptor *descriptor, Buffer *name)
{
    const char *text = descriptor->name;
    const char *end = strchr(text, '\0');
    const char *kind = "other";
    if (descriptor->kind == DESCRIPTOR_FILE) {
        kind = "file";
        end = *text == '/' && strncmp(text, "/dev/", 5) != 0 ? text_basename(text) : end;
    } else if (descriptor->kind == DESCRIPTOR_PIPE) {
        kind = "pipe";
        end = text;
    } else if (descriptor->kind == DESCRIPTOR_SOCKET) {
        const Socket *socket = &descriptor->socket;
        kind = socket->is_listening ? "listener" : socket->is_accepted ? "client" : "socket";
        text = socket->has_peer || socket->is_listening ? socket->name : "";
        const char *port = socket->is_accepted ? strrchr(text, ':') : NULL;
        end = port ? port : strchr(text, '\0');
    }
    name->count = 0;
    buffer_add(name, text, (size_t)(end - text));
    return kind;
}

static bool count_groups(const JobRun *run, Groups *groups)
{
    const Process *process = run->survey->process;
    int fd = openat(process->proc_fd, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries)
        return false;
    Descriptors descriptors = {0};
    descriptors_begin_round(&descriptors);
    Buffer name = {0};
    for (const struct dirent *entry; !*run->stopping && (entry = readdir(entries));) {
        const Descriptor *descriptor =
            entry->d_name[0] == '.'
                ? NULL
                : descriptors_get(&descriptors, process, (int32_t)strtol(entry->d_name, NULL, 10),
                                  INT64_MAX);
        if (!descriptor)
            continue;
        GroupKey key = {.kind = map_number(&groups->texts, describe(descriptor, &name))};
        key.name = map_number(&groups->texts, buffer_text(&name));
        ++*map_slot(&groups->counts, key);
    }
    vec_done(&name);
    descriptors_done(&descriptors);
    closedir(entries);
    return !*run->stopping && groups->counts.count;
}

static int compare_counts(const void *left, const void *right)
{
    const InventoryRow *first = left;
    const InventoryRow *second = right;
    return first->count != second->count ? COMPARE(second->count, first->count)
                                         : COMPARE(first->name, second->name);
}

static Inventory *inventory_of(const Groups *groups)
{
    Inventory *inventory = inventory_new(INVENTORY_DESCRIPTORS);
    for (size_t at = 0; at < groups->counts.count; at++) {
        GroupKey key = groups->counts.items[at].key;
        uint64_t count = groups->counts.items[at].value;
        vec_push(&inventory->rows,
                 (InventoryRow){ROW_DESCRIPTORS, NO_INDEX, key.name, key.kind, .count = count});
        inventory->totals[TOTAL_COUNT] += count;
    }
    vec_sort(&inventory->rows, compare_counts);
    inventory->rows.count = MIN(inventory->rows.count, GROUP_ROWS);
    for (size_t at = 0; at < inventory->rows.count; at++) {
        InventoryRow *row = &inventory->rows.items[at];
        row->name = inventory_add_text(inventory, groups->texts.items[row->name].key);
        row->detail = inventory_add_text(inventory, groups->texts.items[row->detail].key);
    }
    return inventory;
}

static void count_descriptors(void *state, JobRun *run)
{
    (void)state;
    Groups groups = {0};
    if (count_groups(run, &groups)) {
        Inventory *inventory = inventory_of(&groups);
        inventory->time_ns = job_time_ns(run);
        feed_post_inventory(run->context->feed, inventory);
    }
    map_done(&groups.texts);
    map_done(&groups.counts);
    run->allowed_ns = run->now_ns + MAX(job_cost_ns(run) * DESCRIPTORS_REST, SHORTEST_GAP_NS);
    run->due_ns = INT64_MAX;
}

const JobType descriptors_job = {.is_slow = true, .run = count_descriptors};
