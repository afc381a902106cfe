#include "native/binaries.h"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include "target/root.h"

typedef struct {
    Binary binary; /* first */
    FileKey file_key;
    Buffer signature;
    char *path;

    pthread_mutex_t lock; /* for all below */
    bool tried_eh_frame, tried_debug_frame, tried_symbols;
    UnwindTable *eh_frame, *debug_frame;
    FrameIndex symbols;
} Entry;

struct Binaries {
    pthread_mutex_t lock;
    VEC(Entry *) entries;
};

Binaries *binaries_new(void)
{
    Binaries *binaries = alloc_zeroed(1, sizeof *binaries);
    pthread_mutex_init(&binaries->lock, NULL);
    return binaries;
}

void binaries_free(Binaries *binaries)
{
    if (!binaries)
        return;
    for (size_t at = 0; at < binaries->entries.count; at++) {
        Entry *entry = binaries->entries.items[at];
        if (entry->binary.file.fd >= 0)
            close(entry->binary.file.fd);
        if (entry->binary.file.root_fd >= 0)
            close(entry->binary.file.root_fd);
        unwind_table_free(entry->eh_frame);
        unwind_table_free(entry->debug_frame);
        vec_done(&entry->symbols);
        pthread_mutex_destroy(&entry->lock);
        vec_done(&entry->signature);
        free(entry->path);
        free(entry);
    }
    vec_done(&binaries->entries);
    pthread_mutex_destroy(&binaries->lock);
    free(binaries);
}

static int open_other_root(const Process *process)
{
    int fd = root_open(process);
    struct stat own;
    struct stat other;
    if (fd < 0 || stat("/", &own) != 0 || fstat(fd, &other) != 0 || own.st_dev != other.st_dev ||
        own.st_ino != other.st_ino)
        return fd;
    close(fd);
    return -1;
}

/* The file is opened after the headers were read, when another may have taken its place. */
static bool is_other_build(int fd, const LoadedHeaders *headers)
{
    BuildId id = build_id_of_file(fd);
    return *id.hex && *headers->build_id.hex && strcmp(id.hex, headers->build_id.hex) != 0;
}

static int open_binary(const Process *process, Memory *memory, const Image *image,
                       const LoadedHeaders *headers)
{
    int fd = image->path[0] == '/' ? image_open_file(process, image) : -1;
    if (fd >= 0 && sections_are_listed(fd) && !is_other_build(fd, headers))
        return fd;
    if (fd >= 0)
        close(fd);
    return loaded_headers_make_file(headers, memory);
}

/* Each binary holds up to two descriptors. Half of all are left for the rest of the program. */
static bool has_room(const Binaries *binaries)
{
    struct rlimit limit;
    return binaries->entries.count < BINARY_LIMIT &&
           (getrlimit(RLIMIT_NOFILE, &limit) != 0 || binaries->entries.count < limit.rlim_cur / 4);
}

Binary *binaries_add(Binaries *binaries, const Process *process, Memory *memory, const Image *image,
                     const LoadedHeaders *headers, bool is_interpreter)
{
    Entry *entry = NULL;
    pthread_mutex_lock(&binaries->lock);
    for (size_t at = 0; !entry && at < binaries->entries.count; at++) {
        Entry *known = binaries->entries.items[at];
        if (file_key_equals(known->file_key, image->file_key) &&
            known->signature.count == headers->signature_bytes &&
            memcmp(known->signature.items, headers->signature, headers->signature_bytes) == 0)
            entry = known;
    }
    if (!entry && has_room(binaries)) {
        entry = alloc_zeroed(1, sizeof *entry);
        entry->file_key = image->file_key;
        buffer_add(&entry->signature, headers->signature, headers->signature_bytes);
        entry->path = alloc_string(root_own_path(process, image->path));
        char *mark = strstr(entry->path, " (deleted)");
        if (mark)
            *mark = '\0';
        entry->binary = (Binary){
            .number = (uint32_t)binaries->entries.count,
            .file = {open_binary(process, memory, image, headers), open_other_root(process),
                     entry->path, headers->build_id},
            .size_bytes = headers->size_bytes,
            .is_interpreter = is_interpreter,
        };
        pthread_mutex_init(&entry->lock, NULL);
        vec_push(&binaries->entries, entry);
    }
    pthread_mutex_unlock(&binaries->lock);
    return entry ? &entry->binary : NULL;
}

Binary *binaries_get(Binaries *binaries, uint32_t number)
{
    pthread_mutex_lock(&binaries->lock);
    Binary *binary = &binaries->entries.items[number]->binary;
    pthread_mutex_unlock(&binaries->lock);
    return binary;
}

static UnwindTable *open_debug_frame(const BinaryFile *file)
{
    UnwindTable *table = unwind_table_open(file->fd, false);
    int debug_fd = table ? -1 : debug_file_open(file);
    if (debug_fd < 0)
        return table;
    table = unwind_table_open(debug_fd, false);
    close(debug_fd);
    return table;
}

/* With the lock held. */
static UnwindTable *table_for(Entry *entry, uint64_t address)
{
    if (!entry->tried_eh_frame)
        entry->eh_frame = unwind_table_open(entry->binary.file.fd, true);
    entry->tried_eh_frame = true;
    if (unwind_table_function(entry->eh_frame, address))
        return entry->eh_frame;
    if (!entry->tried_debug_frame)
        entry->debug_frame = open_debug_frame(&entry->binary.file);
    entry->tried_debug_frame = true;
    return entry->debug_frame;
}

/* For hand-written code, which may be in no unwind table. With the lock held. */
static const FunctionExtent *find_by_symbol(Entry *entry, uint64_t address)
{
    if (!entry->tried_symbols) {
        Section symbols = {.name = ".symtab"};
        if (!section_read(entry->binary.file.fd, &symbols)) {
            symbols.name = ".dynsym";
            section_read(entry->binary.file.fd, &symbols);
        }
        frame_index_build_from_symbols(&entry->symbols, &symbols);
        vec_done(&symbols.bytes);
    }
    entry->tried_symbols = true;
    return frame_index_find(&entry->symbols, address);
}

FunctionExtent binary_function(Binary *binary, uint64_t address)
{
    Entry *entry = (Entry *)binary;
    pthread_mutex_lock(&entry->lock);
    const FunctionExtent *found = unwind_table_function(table_for(entry, address), address);
    if (!found)
        found = find_by_symbol(entry, address);
    pthread_mutex_unlock(&entry->lock);
    return found ? *found : (FunctionExtent){0};
}

Rule binary_rule(Binary *binary, uint64_t address)
{
    Entry *entry = (Entry *)binary;
    pthread_mutex_lock(&entry->lock);
    Rule rule = unwind_table_rule(table_for(entry, address), address);
    pthread_mutex_unlock(&entry->lock);
    return rule;
}
