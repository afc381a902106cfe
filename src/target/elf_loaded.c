#include "target/elf_loaded.h"

#include <libelf.h>

#include "base/vec.h"

enum { SEGMENT_LIMIT = 64, DYNAMIC_LIMIT = 512, CHAIN_LIMIT = 1024, SYMBOL_NAME_BYTES = 128 };

/* glibc relocates these entries in place, and musl does not. */
static Address relocated(const LoadedElf *elf, Address address)
{
    return address < elf->bias ? address + elf->bias : address;
}

static void read_dynamic(LoadedElf *elf, Memory *memory, const Elf64_Phdr *segment)
{
    Elf64_Dyn entries[DYNAMIC_LIMIT];
    size_t count = MIN(segment->p_memsz / sizeof *entries, DYNAMIC_LIMIT);
    elf->is_dynamic = true;
    if (!memory_read(memory, elf->bias + segment->p_vaddr, entries, count * sizeof *entries))
        return;
    for (size_t at = 0; at < count && entries[at].d_tag != DT_NULL; at++) {
        Address address = relocated(elf, entries[at].d_un.d_ptr);
        if (entries[at].d_tag == DT_SYMTAB)
            elf->symbols = address;
        else if (entries[at].d_tag == DT_STRTAB)
            elf->strings = address;
        else if (entries[at].d_tag == DT_GNU_HASH)
            elf->gnu_hash = address;
        else if (entries[at].d_tag == DT_HASH)
            elf->sysv_hash = address;
    }
}

static bool place_segments(LoadedElf *elf, Address base, const Elf64_Phdr *segments, size_t count)
{
    bool placed = false;
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        if (!placed)
            elf->bias = base - (segment->p_vaddr - segment->p_offset);
        placed = true;
        if (segment->p_flags & PF_W) {
            if (!elf->data_start)
                elf->data_start = elf->bias + segment->p_vaddr;
            elf->data_end = elf->bias + segment->p_vaddr + segment->p_memsz;
        }
    }
    return placed;
}

bool loaded_elf_read(LoadedElf *elf, Memory *memory, Address base)
{
    *elf = (LoadedElf){0};
    Elf64_Ehdr header;
    if (!memory_read(memory, base, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    elf->is_32_bit = header.e_ident[EI_CLASS] == ELFCLASS32;
    Elf64_Phdr segments[SEGMENT_LIMIT];
    if (elf->is_32_bit || header.e_phnum > SEGMENT_LIMIT ||
        !memory_read(memory, base + header.e_phoff, segments, header.e_phnum * sizeof *segments) ||
        !place_segments(elf, base, segments, header.e_phnum))
        return false;
    for (size_t at = 0; at < header.e_phnum; at++)
        if (segments[at].p_type == PT_DYNAMIC)
            read_dynamic(elf, memory, &segments[at]);
    return true;
}

static Address symbol_if_named(const LoadedElf *elf, Memory *memory, uint32_t index,
                               const char *name)
{
    Elf64_Sym symbol;
    char found[SYMBOL_NAME_BYTES];
    size_t size_bytes = strlen(name) + 1;
    if (size_bytes > sizeof found ||
        !memory_read(memory, elf->symbols + index * sizeof symbol, &symbol, sizeof symbol) ||
        symbol.st_shndx == SHN_UNDEF ||
        !memory_read(memory, elf->strings + symbol.st_name, found, size_bytes))
        return 0;
    return memcmp(found, name, size_bytes) == 0 ? elf->bias + symbol.st_value : 0;
}

static uint32_t table_entry(Memory *memory, Address table, uint64_t index)
{
    uint32_t entry;
    return memory_read(memory, table + index * sizeof entry, &entry, sizeof entry) ? entry : 0;
}

static Address find_by_gnu_hash(const LoadedElf *elf, Memory *memory, const char *name)
{
    struct {
        uint32_t bucket_count, first_symbol, bloom_words, bloom_shift;
    } header;
    if (!memory_read(memory, elf->gnu_hash, &header, sizeof header) || !header.bucket_count)
        return 0;
    uint32_t hash = (uint32_t)elf_gnu_hash(name);
    Address buckets = elf->gnu_hash + sizeof header + header.bloom_words * sizeof(uint64_t);
    Address chains = buckets + header.bucket_count * sizeof(uint32_t);
    uint32_t index = table_entry(memory, buckets, hash % header.bucket_count);
    for (int step = 0; index && index >= header.first_symbol && step < CHAIN_LIMIT; step++) {
        uint32_t link = table_entry(memory, chains, index - header.first_symbol);
        Address address = (link | 1) == (hash | 1) ? symbol_if_named(elf, memory, index, name) : 0;
        if (address || link & 1) /* the low bit ends the chain */
            return address;
        index++;
    }
    return 0;
}

static Address find_by_sysv_hash(const LoadedElf *elf, Memory *memory, const char *name)
{
    uint64_t bucket_count = table_entry(memory, elf->sysv_hash, 0);
    if (!bucket_count)
        return 0;
    uint32_t index = table_entry(memory, elf->sysv_hash, 2 + elf_hash(name) % bucket_count);
    for (int step = 0; index && step < CHAIN_LIMIT; step++) {
        Address address = symbol_if_named(elf, memory, index, name);
        if (address)
            return address;
        index = table_entry(memory, elf->sysv_hash, 2 + bucket_count + index);
    }
    return 0;
}

Address loaded_elf_symbol(const LoadedElf *elf, Memory *memory, const char *name)
{
    if (!elf->symbols || !elf->strings)
        return 0;
    if (elf->gnu_hash)
        return find_by_gnu_hash(elf, memory, name);
    return elf->sysv_hash ? find_by_sysv_hash(elf, memory, name) : 0;
}
