#include "native/debug_file.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include "base/text.h"
#include "target/root.h"

/* Takes `path`. */
static int open_under(int root_fd, char *path)
{
    int own_root_fd = root_fd < 0 ? open("/", O_PATH | O_CLOEXEC) : -1;
    struct stat status;
    int fd = root_open_file(MAX(root_fd, own_root_fd), path, &status);
    if (own_root_fd >= 0)
        close(own_root_fd);
    free(path);
    return fd;
}

int binary_file_open_other(const BinaryFile *binary, const char *path)
{
    return open_under(binary->root_fd, alloc_string(path));
}

static bool has_checksum(int fd, uint32_t wanted)
{
    unsigned char block[1 << 14];
    uLong sum = 0;
    off_t offset = 0;
    for (ssize_t got;
         offset < SECTION_LIMIT_BYTES && (got = pread(fd, block, sizeof block, offset)) > 0;
         offset += got)
        sum = crc32(sum, block, (uInt)got);
    return sum == wanted;
}

/* Returns `fd`, or closes it. The checksum counts only where there is no build id. */
static int if_same_build(const BinaryFile *binary, int fd, uint32_t checksum)
{
    if (fd < 0 || (*binary->build_id.hex ? !strcmp(build_id_of_file(fd).hex, binary->build_id.hex)
                                         : has_checksum(fd, checksum)))
        return fd;
    close(fd);
    return -1;
}

static char *debuginfod_path(const char *id)
{
    const char *cache = secure_getenv("DEBUGINFOD_CACHE_PATH");
    if (cache)
        return alloc_format("%s/%s/debuginfo", cache, id);
    const char *home = secure_getenv("HOME");
    return alloc_format("%s/.cache/debuginfod_client/%s/debuginfo", home ? home : "", id);
}

static int open_by_build_id(const BinaryFile *binary)
{
    const char *id = binary->build_id.hex;
    int roots[] = {binary->root_fd, -1};
    int fd = -1;
    for (size_t at = binary->root_fd < 0; fd < 0 && at < COUNT_OF(roots); at++) {
        char *path = alloc_format("/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
        fd = if_same_build(binary, open_under(roots[at], path), 0);
    }
    return fd >= 0 ? fd : if_same_build(binary, open_under(-1, debuginfod_path(id)), 0);
}

static int open_by_link(const BinaryFile *binary)
{
    static const char *const PLACES[][2] = {{"", ""}, {"", ".debug/"}, {"/usr/lib/debug", ""}};
    Section link = {.name = ".gnu_debuglink"}; /* a name, padding and a checksum */
    int fd = -1;
    if (section_read(binary->fd, &link) && link.bytes.count > 4) {
        uint32_t checksum = (uint32_t)load_i32(link.bytes.items, link.bytes.count - 4);
        const char *name = text_basename(buffer_text(&link.bytes));
        int folder_bytes = (int)(text_basename(binary->path) - binary->path);
        for (size_t at = 0; fd < 0 && at < COUNT_OF(PLACES); at++) {
            char *path = alloc_format("%s%.*s%s%.255s", PLACES[at][0], folder_bytes, binary->path,
                                      PLACES[at][1], name);
            if (strcmp(path, binary->path) != 0)
                fd = if_same_build(binary, open_under(binary->root_fd, path), checksum);
            else
                free(path);
        }
    }
    vec_done(&link.bytes);
    return fd;
}

int debug_file_open(const BinaryFile *binary)
{
    int fd = *binary->build_id.hex ? open_by_build_id(binary) : -1;
    return fd >= 0 ? fd : open_by_link(binary);
}
