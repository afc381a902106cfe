#include "native/elf_sections.h"

#include <gelf.h>
#include <stdio.h>
#include <unistd.h>

#include "base/cursor.h"

enum { SECTION_COUNT_LIMIT = 4096 };

#if defined(__x86_64__)
enum { OWN_MACHINE = EM_X86_64 };
#else
enum { OWN_MACHINE = EM_AARCH64 };
#endif

/* Read, not mapped: a file that shrinks under a mapping would kill us. libelf allocates for each
 * section at once, and a count of 0 means that a larger one is kept elsewhere. */
static Elf *begin(int fd)
{
    Elf64_Ehdr header;
    if (pread(fd, &header, sizeof header, 0) != sizeof header ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
        !header.e_shnum || header.e_shnum > SECTION_COUNT_LIMIT)
        return NULL;
    elf_version(EV_CURRENT);
    return elf_begin(fd, ELF_C_READ, NULL);
}

static Elf_Scn *find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0 || !gelf_getshdr(elf_getscn(elf, names), header) ||
        header->sh_size > 1 << 20 || header->sh_flags & SHF_COMPRESSED)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *found =
            gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

static Elf_Data *plain_data(Elf_Scn *section, const GElf_Shdr *header)
{
    GElf_Chdr compression;
    if (header->sh_type == SHT_NOBITS || header->sh_size > SECTION_LIMIT_BYTES)
        return NULL;
    if (!(header->sh_flags & SHF_COMPRESSED))
        return elf_rawdata(section, NULL);
    if (!gelf_getchdr(section, &compression) || compression.ch_size > SECTION_LIMIT_BYTES ||
        elf_compress(section, 0, 0) < 0)
        return NULL;
    return elf_getdata(section, NULL);
}

bool section_read(int fd, Section *section)
{
    Elf *elf = begin(fd);
    GElf_Shdr header;
    Elf_Scn *found = elf ? find_section(elf, section->name, &header) : NULL;
    Elf_Data *data = found ? plain_data(found, &header) : NULL;
    bool is_read = data && data->d_buf && data->d_size;
    if (is_read) {
        section->type = SHT_PROGBITS;
        section->address = header.sh_addr;
        section->bytes.count = 0;
        buffer_add(&section->bytes, data->d_buf, data->d_size);
    }
    elf_end(elf);
    return is_read;
}

bool sections_are_listed(int fd)
{
    Elf *elf = begin(fd);
    GElf_Shdr header;
    bool are_listed =
        elf && (find_section(elf, ".dynsym", &header) || find_section(elf, ".symtab", &header));
    elf_end(elf);
    return are_listed;
}

static uint64_t add_aligned(Buffer *file, const void *bytes, size_t size_bytes)
{
    vec_extend(file, round_up(file->count, 8));
    uint64_t offset = file->count;
    if (size_bytes)
        buffer_add(file, bytes, size_bytes);
    return offset;
}

void sections_to_file(const Section *sections, size_t count, Buffer *file)
{
    VEC(Elf64_Shdr) headers = {0};
    Buffer names = {0};
    file->count = 0;
    vec_extend(file, sizeof(Elf64_Ehdr));
    vec_extend(&headers, 1);
    buffer_pool_text(&names, "");
    for (const Section *section = sections; section < sections + count; section++) {
        bool has_symbols = section->type == SHT_DYNSYM;
        Elf64_Shdr header = {
            .sh_name = buffer_pool_text(&names, section->name),
            .sh_type = section->type,
            .sh_addr = section->address,
            .sh_offset = add_aligned(file, section->bytes.items, section->bytes.count),
            .sh_size = section->bytes.count,
            .sh_link = has_symbols ? (uint32_t)headers.count + 1 : 0,
            .sh_entsize = has_symbols ? sizeof(Elf64_Sym) : 0,
        };
        vec_push(&headers, header);
    }
    Elf64_Shdr last = {.sh_name = buffer_pool_text(&names, ".shstrtab"), .sh_type = SHT_STRTAB};
    last.sh_offset = add_aligned(file, names.items, names.count);
    last.sh_size = names.count;
    vec_push(&headers, last);

    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = OWN_MACHINE,
        .e_version = EV_CURRENT,
        .e_shoff = add_aligned(file, headers.items, headers.count * sizeof last),
        .e_ehsize = sizeof header,
        .e_shentsize = sizeof last,
        .e_shnum = (uint16_t)headers.count,
        .e_shstrndx = (uint16_t)(headers.count - 1),
    };
    memcpy(file->items, &header, sizeof header);
    vec_done(&headers);
    vec_done(&names);
}

size_t build_id_from_notes(const void *notes, size_t size_bytes, BuildId *id)
{
    for (Cursor cursor = cursor_over(notes, size_bytes); cursor.left;) {
        uint32_t name_bytes = cursor_u32(&cursor);
        uint32_t id_bytes = cursor_u32(&cursor);
        uint32_t type = cursor_u32(&cursor);
        const char *name = cursor_bytes(&cursor, round_up(name_bytes, 4));
        const uint8_t *bytes = cursor_bytes(&cursor, round_up(id_bytes, 4));
        if (cursor.failed)
            break;
        if (type != NT_GNU_BUILD_ID || name_bytes != 4 || memcmp(name, "GNU", 4) != 0 ||
            id_bytes < 2 || id_bytes > BUILD_ID_LIMIT_BYTES)
            continue;
        for (size_t at = 0; at < id_bytes; at++)
            snprintf(id->hex + 2 * at, 3, "%02x", bytes[at]);
        return (size_t)(bytes - (const uint8_t *)notes);
    }
    return 0;
}

BuildId build_id_of_file(int fd)
{
    BuildId id = {""};
    Section notes = {.name = ".note.gnu.build-id"};
    if (section_read(fd, &notes))
        build_id_from_notes(notes.bytes.items, notes.bytes.count, &id);
    vec_done(&notes.bytes);
    return id;
}
