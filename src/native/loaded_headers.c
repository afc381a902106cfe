#include "native/loaded_headers.h"

#include <dwarf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "target/elf_loaded.h"

enum { SEGMENT_LIMIT = 64, NOTES_LIMIT_BYTES = 1024, TABLE_LIMIT_BYTES = 8 << 20 };

typedef struct {
    Elf64_Phdr items[SEGMENT_LIMIT];
    size_t count;
} Segments;

static bool read_segments(Memory *memory, Address base, Segments *segments)
{
    Elf64_Ehdr header;
    if (!memory_read(memory, base, &header, sizeof header) || header.e_phnum > SEGMENT_LIMIT)
        return false;
    segments->count = header.e_phnum;
    return memory_read(memory, base + header.e_phoff, segments->items,
                       segments->count * sizeof(Elf64_Phdr));
}

static void read_build_id(LoadedHeaders *headers, Memory *memory, const Elf64_Phdr *segment)
{
    char notes[NOTES_LIMIT_BYTES];
    size_t size_bytes = MIN(segment->p_filesz, sizeof notes);
    Address address = headers->bias + segment->p_vaddr;
    size_t offset = memory_read(memory, address, notes, size_bytes)
                        ? build_id_from_notes(notes, size_bytes, &headers->build_id)
                        : 0;
    if (!offset)
        return;
    headers->signature_address = address + offset;
    headers->signature_bytes = strlen(headers->build_id.hex) / 2;
}

bool loaded_headers_read(LoadedHeaders *headers, Memory *memory, Address base)
{
    LoadedElf elf;
    Segments segments;
    if (!loaded_elf_read(&elf, memory, base) || !read_segments(memory, base, &segments))
        return false;
    *headers = (LoadedHeaders){.base = base,
                               .bias = elf.bias,
                               .signature_address = base,
                               .signature_bytes = SIGNATURE_LIMIT_BYTES};
    for (const Elf64_Phdr *at = segments.items; at < segments.items + segments.count; at++) {
        if (at->p_type == PT_LOAD)
            headers->size_bytes = MAX(headers->size_bytes, at->p_vaddr + at->p_memsz);
        else if (at->p_type == PT_NOTE && !*headers->build_id.hex)
            read_build_id(headers, memory, at);
    }
    return memory_read(memory, headers->signature_address, headers->signature,
                       headers->signature_bytes);
}

/* A loaded image does not say where its tables end, so this copies on to the end of the segment. */
static void copy_table(const LoadedHeaders *headers, const Segments *segments, Memory *memory,
                       Address start, uint64_t limit_bytes, Section *section)
{
    section->address = start - headers->bias;
    for (const Elf64_Phdr *at = segments->items; at < segments->items + segments->count; at++) {
        uint64_t offset = section->address - at->p_vaddr;
        if (!start || at->p_type != PT_LOAD || offset >= at->p_filesz)
            continue;
        size_t size_bytes = MIN(at->p_filesz - offset, limit_bytes);
        vec_reserve(&section->bytes, size_bytes);
        if (memory_read(memory, start, section->bytes.items, size_bytes))
            section->bytes.count = size_bytes;
        return;
    }
}

static Address find_eh_frame(const LoadedHeaders *headers, const Segments *segments, Memory *memory)
{
    for (const Elf64_Phdr *at = segments->items; at < segments->items + segments->count; at++) {
        uint8_t start[8]; /* of .eh_frame_hdr: a version, three encodings and the pointer */
        Address address = headers->bias + at->p_vaddr;
        if (at->p_type == PT_GNU_EH_FRAME && memory_read(memory, address, start, sizeof start) &&
            start[1] == (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
            return address + 4 + (Address)(int64_t)load_i32(start, 4);
    }
    return 0;
}

/* The table of symbols ends where an entry stops looking like one. */
static void trim_symbols(Buffer *symbols, const Buffer *strings, uint64_t image_bytes)
{
    size_t size_bytes = 0;
    for (Elf64_Sym symbol; size_bytes + sizeof symbol <= symbols->count;
         size_bytes += sizeof symbol) {
        memcpy(&symbol, symbols->items + size_bytes, sizeof symbol);
        if (symbol.st_name >= strings->count || symbol.st_size > image_bytes)
            break;
    }
    symbols->count = size_bytes;
}

int loaded_headers_make_file(const LoadedHeaders *headers, Memory *memory)
{
    LoadedElf elf;
    Segments segments;
    if (!loaded_elf_read(&elf, memory, headers->base) ||
        !read_segments(memory, headers->base, &segments))
        return -1;
    Section sections[] = {{.name = ".eh_frame", .type = SHT_PROGBITS},
                          {.name = ".dynsym", .type = SHT_DYNSYM},
                          {.name = ".dynstr", .type = SHT_STRTAB}};
    copy_table(headers, &segments, memory, find_eh_frame(headers, &segments, memory),
               SECTION_LIMIT_BYTES, &sections[0]);
    copy_table(headers, &segments, memory, elf.symbols,
               MIN(elf.strings - elf.symbols, TABLE_LIMIT_BYTES), &sections[1]);
    copy_table(headers, &segments, memory, elf.strings, TABLE_LIMIT_BYTES, &sections[2]);
    trim_symbols(&sections[1].bytes, &sections[2].bytes, headers->size_bytes);
    vec_push(&sections[2].bytes, '\0');

    Buffer file = {0};
    sections_to_file(sections, COUNT_OF(sections), &file);
    int fd = memfd_create("loaded-image", MFD_CLOEXEC);
    if (fd >= 0 && write(fd, file.items, file.count) != (ssize_t)file.count) {
        close(fd);
        fd = -1;
    }
    vec_done(&file);
    for (size_t at = 0; at < COUNT_OF(sections); at++)
        vec_done(&sections[at].bytes);
    return fd;
}
