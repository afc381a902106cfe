#include "target/cgroup.h"

#include <fcntl.h>

#include "base/clock.h"
#include "target/proc_text.h"

#define NO_MEMORY_LIMIT (UINT64_C(1) << 62) /* v1 says it with a huge number */

enum { MOUNT_ROOT = 3, MOUNT_POINT = 4, MOUNT_FIELD_LIMIT = 16 };

typedef struct {
    const char *root, *point; /* the group `root` is mounted at `point` */
    const char *controllers;  /* NULL for v2 */
} Mount;

typedef VEC(Mount) Mounts;

static void read_file(const char *folder, const char *file, Buffer *text)
{
    char *path = alloc_format("%s/%s", folder, file);
    proc_read(AT_FDCWD, path, text); /* one that is absent sets no limit */
    free(path);
}

static uint64_t read_number(const char *folder, const char *file, const char *label)
{
    Buffer text = {0};
    read_file(folder, file, &text);
    uint64_t number = proc_number_after(&text, label);
    vec_done(&text);
    return number;
}

static uint64_t read_cpu_limit(const char *folder, bool is_v2)
{
    uint64_t quota_us = read_number(folder, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", "");
    if (!quota_us)
        return 0;
    uint64_t period_us =
        is_v2 ? read_number(folder, "cpu.max", " ") : read_number(folder, "cpu.cfs_period_us", "");
    return period_us ? MAX(quota_us * 1000 / period_us, 1) : 0;
}

static uint64_t read_memory_limit(const char *folder, bool is_v2)
{
    uint64_t limit = read_number(folder, is_v2 ? "memory.max" : "memory.limit_in_bytes", "");
    return limit < NO_MEMORY_LIMIT ? limit : 0;
}

static bool is_listed(const char *list, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = list; (at = strstr(at, word)); at += length)
        if ((at == list || at[-1] == ',') && (at[length] == ',' || !at[length]))
            return true;
    return false;
}

/* mountinfo spells a space, a tab, a newline and a backslash in octal. */
static char *unescape(char *path)
{
    char *to = path;
    for (const char *from = path; *from; to++) {
        bool is_octal = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *to = is_octal ? (char)((from[1] & 3) << 6 | (from[2] & 7) << 3 | (from[3] & 7)) : *from;
        from += is_octal ? 4 : 1;
    }
    *to = '\0';
    return path;
}

static Mounts parse_mounts(char *text)
{
    Mounts mounts = {0};
    for (char *line; (line = strsep(&text, "\n"));) {
        char *fields[MOUNT_FIELD_LIMIT];
        size_t count = proc_split_words(&line, fields, COUNT_OF(fields));
        if (count <= MOUNT_POINT + 3) /* a line ends with a type, a source and options */
            continue;
        bool is_v2 = strcmp(fields[count - 3], "cgroup2") == 0;
        if (is_v2 || strcmp(fields[count - 3], "cgroup") == 0)
            vec_push(&mounts, (Mount){unescape(fields[MOUNT_ROOT]), unescape(fields[MOUNT_POINT]),
                                      is_v2 ? NULL : fields[count - 1]});
    }
    return mounts;
}

/* Goes from the group up to the mount's root. */
static void tighten(CgroupLimit *limit, const Mount *mount, const char *group,
                    uint64_t (*read_limit)(const char *folder, bool is_v2))
{
    size_t root_length = strcmp(mount->root, "/") == 0 ? 0 : strlen(mount->root);
    if (strncmp(group, mount->root, root_length) != 0)
        return;
    const char *rest = group + root_length;
    if ((*rest && *rest != '/') || strstr(rest, "/.."))
        return;
    char *folder = alloc_format("%s%s", mount->point, strcmp(rest, "/") == 0 ? "" : rest);
    char *below_point = folder + strlen(mount->point);
    for (char *end = strchr(folder, '\0'); end; end = strrchr(below_point, '/')) {
        *end = '\0';
        uint64_t amount = read_limit(folder, !mount->controllers);
        if (amount && (!limit->amount || amount < limit->amount)) {
            free(limit->folder);
            *limit = (CgroupLimit){amount, alloc_string(folder), !mount->controllers};
        }
    }
    free(folder);
}

static bool serves(const Mount *mount, const char *controllers, const char *wanted)
{
    if (!mount->controllers)
        return !*controllers;
    return is_listed(controllers, wanted) && is_listed(mount->controllers, wanted);
}

Cgroup cgroup_find(char *memberships, char *mounts)
{
    Cgroup cgroup = {0};
    Mounts mounted = parse_mounts(mounts);
    for (char *group; (group = strsep(&memberships, "\n"));) {
        strsep(&group, ":");
        const char *controllers = strsep(&group, ":");
        for (size_t at = 0; group && at < mounted.count; at++) {
            if (serves(&mounted.items[at], controllers, "cpu"))
                tighten(&cgroup.cpu, &mounted.items[at], group, read_cpu_limit);
            if (serves(&mounted.items[at], controllers, "memory"))
                tighten(&cgroup.memory, &mounted.items[at], group, read_memory_limit);
        }
    }
    vec_done(&mounted);
    return cgroup;
}

Cgroup cgroup_read(pid_t pid)
{
    Buffer memberships = {0};
    Buffer mounts = {0};
    proc_read_of(pid, "cgroup", &memberships);
    proc_read(AT_FDCWD, "/proc/self/mountinfo", &mounts);
    buffer_text(&memberships);
    buffer_text(&mounts);
    Cgroup cgroup = cgroup_find(memberships.items, mounts.items);
    vec_done(&memberships);
    vec_done(&mounts);
    return cgroup;
}

void cgroup_done(Cgroup *cgroup)
{
    free(cgroup->cpu.folder);
    free(cgroup->memory.folder);
    *cgroup = (Cgroup){0};
}

uint64_t cgroup_throttled_ns(const Cgroup *cgroup)
{
    const CgroupLimit *cpu = &cgroup->cpu;
    if (!cpu->folder)
        return 0;
    return cpu->is_v2 ? read_number(cpu->folder, "cpu.stat", "\nthrottled_usec ") * NS_PER_US
                      : read_number(cpu->folder, "cpu.stat", "\nthrottled_time ");
}

uint64_t cgroup_charged_bytes(const Cgroup *cgroup)
{
    static const struct {
        const char *usage, *cached[2];
    } NAMES[] = {
        {"memory.usage_in_bytes", {"\ntotal_active_file ", "\ntotal_inactive_file "}},
        {"memory.current", {"\nactive_file ", "\ninactive_file "}},
    };
    const CgroupLimit *memory = &cgroup->memory;
    if (!memory->folder)
        return 0;
    uint64_t charged = read_number(memory->folder, NAMES[memory->is_v2].usage, "");
    Buffer text = {0};
    read_file(memory->folder, "memory.stat", &text);
    for (size_t at = 0; at < COUNT_OF(NAMES->cached); at++) {
        uint64_t cached = proc_number_after(&text, NAMES[memory->is_v2].cached[at]);
        charged -= MIN(cached, charged);
    }
    vec_done(&text);
    return charged;
}
