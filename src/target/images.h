/* The programs and libraries that a process has loaded. */
#pragma once

#include <stdatomic.h>

#include "base/vec.h"
#include "target/elf_loaded.h"
#include "target/process.h"

typedef struct MAP_KEY {
    uint64_t device, inode;
} FileKey;

typedef SET(FileKey) FileKeys;

static inline bool file_key_equals(FileKey left, FileKey right)
{
    return left.device == right.device && left.inode == right.inode;
}

typedef struct {
    Address start, end; /* of the mapping that holds its header */
    FileKey file_key;   /* the same for one file in every process */
    char *path;         /* owned; as /proc shows it */
    bool is_program;
    bool has_code, has_data;
} Image;

typedef VEC(Image) Images;

/* The program comes first, as it does when the dynamic linker looks for a symbol, and then the
 * libraries, roughly as they were loaded. With none, errno says why, or is 0. */
Images images_list(const Process *process);
void images_done(Images *images);

/* With hundreds of libraries a list takes milliseconds to read, so searches try an old one first.
 * It is set once and then never changes. */
struct KnownImages {
    Images images;
    atomic_bool is_claimed, is_set;
};

void images_remember(const Process *process, Images *images); /* takes them, unless it has some */

/* The file that the image was loaded from, or one of the same build; -1 when there is none. */
int image_open_file(const Process *process, const Image *image);

/* These two read the image's file. They give an address in the process, or 0. */
Address image_section(const Process *process, const Image *image, const LoadedElf *elf,
                      const char *name);
Address image_hidden_symbol(const Process *process, const Image *image, const LoadedElf *elf,
                            const char *name);
