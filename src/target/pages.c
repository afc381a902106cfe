#include "target/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/map.h"
#include "target/proc_text.h"
#include "target/root.h"

enum { STATE_BATCH = 512, SHARING_BITS = 20 };

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_OF_FILE (UINT64_C(1) << 61)
#define PAGEMAP_EXCLUSIVE (UINT64_C(1) << 56)

typedef struct {
    PageSource source;
    const Process *process;
    int memory_fd, pagemap_fd;
    int system_page_bits;
    Memory pinning;
    SET(uint64_t) shared; /* by address >> SHARING_BITS: where another process has a page too */
    Buffer maps;
    VEC(Mapping) files;  /* private mappings of files; their paths point into `maps` */
    uint64_t open_inode; /* the file that was read last */
    int open_fd;
} ProcessPages;

static PageState state_of(uint64_t entry)
{
    if (entry & PAGEMAP_PRESENT)
        return entry & PAGEMAP_OF_FILE ? PAGE_OF_FILE : PAGE_ANONYMOUS;
    return entry & PAGEMAP_SWAPPED ? PAGE_SWAPPED : PAGE_ABSENT;
}

static void read_states(PageSource *source, Address first, size_t count, uint8_t *states)
{
    ProcessPages *pages = (ProcessPages *)source;
    int page_bits = pages->system_page_bits;
    for (size_t done = 0; done < count; done += STATE_BATCH) {
        uint64_t entries[STATE_BATCH] = {0};
        Address start = first + done * PAGE_BYTES;
        size_t batch = MIN(STATE_BATCH, count - done);
        uint64_t index = start >> page_bits;
        size_t wanted = ((start + (batch - 1) * PAGE_BYTES) >> page_bits) - index + 1;
        if (pread(pages->pagemap_fd, entries, wanted * sizeof *entries,
                  (off_t)(index * sizeof *entries)) < 0)
            memset(entries, 0, sizeof entries);
        for (size_t at = 0; at < batch; at++) {
            Address page = start + at * PAGE_BYTES;
            uint64_t entry = entries[(page >> page_bits) - index];
            states[done + at] = (uint8_t)state_of(entry);
            if (states[done + at] == PAGE_ANONYMOUS && !(entry & PAGEMAP_EXCLUSIVE))
                map_add(&pages->shared, page >> SHARING_BITS);
        }
    }
}

static bool read_resident(PageSource *source, Address first, size_t count, void *into)
{
    size_t size_bytes = count * PAGE_BYTES;
    ProcessPages *pages = (ProcessPages *)source;
    if (!map_find(&pages->shared, first >> SHARING_BITS) &&
        !map_find(&pages->shared, (first + size_bytes - 1) >> SHARING_BITS))
        return memory_read(&pages->pinning, first, into, size_bytes);
    return pread(pages->memory_fd, into, size_bytes, (off_t)first) == (ssize_t)size_bytes;
}

static int open_mapped_file(const Process *process, const Mapping *mapping)
{
    Buffer path = {0};
    buffer_add(&path, mapping->path.at, mapping->path.left);
    int root_fd = root_open(process);
    struct stat file;
    int fd = root_open_file(root_fd, root_own_path(process, buffer_text(&path)), &file);
    if (fd >= 0 && file.st_ino != mapping->inode) {
        close(fd);
        fd = -1;
    }
    if (root_fd >= 0)
        close(root_fd);
    vec_done(&path);
    return fd;
}

static void close_mapped_file(ProcessPages *pages)
{
    if (pages->open_fd >= 0)
        close(pages->open_fd);
    pages->open_fd = -1;
    pages->open_inode = 0;
}

static int compare_to_mapping(const void *address, const void *mapping)
{
    Address wanted = *(const Address *)address;
    return (wanted >= ((const Mapping *)mapping)->end) -
           (wanted < ((const Mapping *)mapping)->start);
}

static bool read_absent(PageSource *source, Address page, void *into)
{
    ProcessPages *pages = (ProcessPages *)source;
    const Mapping *mapping = pages->files.count
                                 ? bsearch(&page, pages->files.items, pages->files.count,
                                           sizeof *mapping, compare_to_mapping)
                                 : NULL;
    if (!mapping)
        return false;
    if (mapping->inode != pages->open_inode) {
        close_mapped_file(pages);
        pages->open_fd = open_mapped_file(pages->process, mapping);
        pages->open_inode = mapping->inode;
    }
    /* A library that was replaced on disk is reached only through the process. That maps a clean
     * page of it there, which the kernel can drop again. */
    if (pages->open_fd < 0)
        return read_resident(source, page, 1, into);
    memset(into, 0, PAGE_BYTES);
    return pread(pages->open_fd, into, PAGE_BYTES,
                 (off_t)(mapping->offset + page - mapping->start)) > 0;
}

static bool is_device(const Mapping *mapping)
{
    return mapping->path.left > strlen("/dev/") && memcmp(mapping->path.at, "/dev/", 5) == 0;
}

static void list_extents(PageSource *source, Extents *extents)
{
    ProcessPages *pages = (ProcessPages *)source;
    close_mapped_file(pages);
    extents->count = pages->files.count = 0;
    proc_read(pages->process->proc_fd, "maps", &pages->maps);
    Cursor text = cursor_over(pages->maps.items, pages->maps.count);
    for (Mapping mapping; proc_next_mapping(&text, &mapping);) {
        if (mapping.shared || is_device(&mapping))
            continue;
        if (mapping.inode)
            vec_push(&pages->files, mapping);
        if (!mapping.writable)
            continue;
        /* The list can change between two reads of it, and lines then overlap. */
        if (extents->count && vec_last(extents)->end >= mapping.start)
            vec_last(extents)->end = MAX(vec_last(extents)->end, mapping.end);
        else
            vec_push(extents, (Extent){mapping.start, mapping.end});
    }
}

PageSource *pages_open(const Process *process, Error *error)
{
    ProcessPages *pages = alloc_zeroed(1, sizeof *pages);
    *pages = (ProcessPages){
        .source = {read_states, read_resident, read_absent, list_extents},
        .process = process,
        .memory_fd = openat(process->proc_fd, "mem", O_RDONLY | O_CLOEXEC),
        .pagemap_fd = -1,
        .system_page_bits = __builtin_ctzl((unsigned long)sysconf(_SC_PAGESIZE)),
        .pinning = memory_of_process(process->pid),
        .open_fd = -1,
    };
    if (pages->memory_fd >= 0)
        pages->pagemap_fd = openat(process->proc_fd, "pagemap", O_RDONLY | O_CLOEXEC);
    if (pages->pagemap_fd >= 0)
        return &pages->source;
    error_from_errno(error, "cannot open /proc/%d/%s%s", process->pid,
                     pages->memory_fd < 0 ? "mem" : "pagemap",
                     errno == EACCES ? " (run as root, or as the process's user)" : "");
    pages_close(&pages->source);
    return NULL;
}

void pages_close(PageSource *source)
{
    ProcessPages *pages = (ProcessPages *)source;
    if (!pages)
        return;
    close_mapped_file(pages);
    if (pages->memory_fd >= 0)
        close(pages->memory_fd);
    if (pages->pagemap_fd >= 0)
        close(pages->pagemap_fd);
    map_done(&pages->shared);
    vec_done(&pages->maps);
    vec_done(&pages->files);
    free(pages);
}
