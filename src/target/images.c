#include "target/images.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/map.h"
#include "target/elf_file.h"
#include "target/proc_text.h"
#include "target/root.h"

enum { COMPARED_BYTES = 1024 }; /* the headers and, nearly always, the build id */

static void add_mapping(Images *images, const Mapping *mapping)
{
    FileKey key = {mapping->device, mapping->inode};
    bool continues = images->count && file_key_equals(vec_last(images)->file_key, key);
    /* A small file's later segments may map its first page again. */
    if (mapping->offset == 0 && !(continues && !vec_last(images)->has_data)) {
        char *path = alloc_format("%.*s", (int)mapping->path.left, mapping->path.at);
        vec_push(images, (Image){mapping->start, mapping->end, key, path, false, false, false});
    } else if (!continues) {
        return;
    }
    vec_last(images)->has_code |= mapping->executable;
    vec_last(images)->has_data |= mapping->writable;
}

/* Linux maps from the top down, so libpython comes before the hundreds that it has imported. */
static int compare_load_order(const void *left, const void *right)
{
    const Image *a = left;
    const Image *b = right;
    return a->is_program != b->is_program ? COMPARE(b->is_program, a->is_program)
                                          : COMPARE(b->start, a->start);
}

/* Drops the files that are mapped as mere data. */
static void arrange(Images *images, const char *program)
{
    size_t kept = 0;
    for (size_t at = 0; at < images->count; at++) {
        Image image = images->items[at];
        image.is_program = strcmp(image.path, program) == 0;
        if (image.has_code)
            images->items[kept++] = image;
        else
            free(image.path);
    }
    images->count = kept;
    vec_sort(images, compare_load_order);
}

Images images_list(const Process *process)
{
    Images images = {0};
    Buffer text = {0};
    int cause = proc_read(process->proc_fd, "maps", &text) ? 0 : errno;
    Cursor lines = cursor_over(text.items, text.count);
    for (Mapping mapping; proc_next_mapping(&lines, &mapping);)
        if (mapping.inode)
            add_mapping(&images, &mapping);
    vec_done(&text);

    char program[PATH_MAX];
    ssize_t length = readlinkat(process->proc_fd, "exe", program, sizeof program - 1);
    program[MAX(length, 0)] = '\0';
    arrange(&images, program);
    errno = cause;
    return images;
}

void images_done(Images *images)
{
    for (size_t at = 0; at < images->count; at++)
        free(images->items[at].path);
    vec_done(images);
}

void images_remember(const Process *process, Images *images)
{
    if (atomic_exchange(&process->images->is_claimed, true))
        return;
    process->images->images = *images;
    process->images->is_set = true;
    *images = (Images){0};
}

static bool starts_alike(const Process *process, const Image *image, int fd)
{
    char on_disk[COMPARED_BYTES];
    char loaded[COMPARED_BYTES];
    Memory memory = memory_of_process(process->pid);
    return pread(fd, on_disk, sizeof on_disk, 0) == sizeof on_disk &&
           memory_read(&memory, image->start, loaded, sizeof loaded) &&
           memcmp(on_disk, loaded, sizeof loaded) == 0;
}

/* Whatever has the name now will do, if it is the same build. */
static int open_by_name(const Process *process, const Image *image)
{
    int root_fd = root_open(process);
    if (root_fd < 0)
        return -1;
    char *path = alloc_string(root_own_path(process, image->path));
    char *mark = strstr(path, " (deleted)");
    if (mark)
        *mark = '\0';
    struct stat file;
    int fd = root_open_file(root_fd, path, &file);
    free(path);
    close(root_fd);
    if (fd < 0 || starts_alike(process, image, fd))
        return fd;
    close(fd);
    return -1;
}

int image_open_file(const Process *process, const Image *image)
{
    int fd = image->is_program ? openat(process->proc_fd, "exe", O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        fd = open_by_name(process, image);
    if (fd >= 0)
        return fd;
    /* This reaches a deleted library, but takes CAP_CHECKPOINT_RESTORE or CAP_SYS_ADMIN. */
    char name[64];
    snprintf(name, sizeof name, "map_files/%" PRIx64 "-%" PRIx64, image->start, image->end);
    struct stat file;
    if (fstatat(process->proc_fd, name, &file, 0) != 0 || !S_ISREG(file.st_mode))
        return -1;
    return openat(process->proc_fd, name, O_RDONLY | O_CLOEXEC);
}

static Address find_in_file(const Process *process, const Image *image, const LoadedElf *elf,
                            uint64_t (*find)(int fd, const char *name), const char *name)
{
    int fd = image_open_file(process, image);
    if (fd < 0)
        return 0;
    uint64_t address = find(fd, name);
    close(fd);
    return address ? elf->bias + address : 0;
}

Address image_section(const Process *process, const Image *image, const LoadedElf *elf,
                      const char *name)
{
    return find_in_file(process, image, elf, elf_file_section, name);
}

Address image_hidden_symbol(const Process *process, const Image *image, const LoadedElf *elf,
                            const char *name)
{
    return find_in_file(process, image, elf, elf_file_symbol, name);
}

typedef Address Finder(const Process *process, const Image *image, const LoadedElf *elf,
                       const char *name);

static Address exported_symbol(const Process *process, const Image *image, const LoadedElf *elf,
                               const char *name)
{
    Memory memory = memory_of_process(process->pid);
    return elf->is_dynamic ? loaded_elf_symbol(elf, &memory, name)
                           : image_hidden_symbol(process, image, elf, name);
}

static Address find_among(const Process *process, const Images *images, const char *path_part,
                          Finder *find, const char *name)
{
    Memory memory = memory_of_process(process->pid);
    Address address = 0;
    for (size_t at = 0; at < images->count && !address; at++) {
        const Image *image = &images->items[at];
        LoadedElf elf;
        if ((!path_part || strstr(image->path, path_part)) &&
            loaded_elf_read(&elf, &memory, image->start))
            address = find(process, image, &elf, name);
    }
    return address;
}

static Address find_in_images(const Process *process, const char *path_part, Finder *find,
                              const char *name)
{
    Address address = 0;
    if (path_part && process->images && process->images->is_set)
        address = find_among(process, &process->images->images, path_part, find, name);
    if (address)
        return address;
    Images images = images_list(process);
    address = find_among(process, &images, path_part, find, name);
    images_done(&images);
    return address;
}

Address process_find_symbol(const Process *process, const char *path_part, const char *symbol)
{
    return find_in_images(process, path_part, exported_symbol, symbol);
}

Address process_find_section(const Process *process, const char *path_part, const char *section)
{
    return find_in_images(process, path_part, image_section, section);
}
