#include "native/frame_index.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/cursor.h"
#include "base/map.h"

enum {
    REGISTER_LIMIT = 128,
    REMEMBERED_LIMIT = 256,
    PROGRAM_LIMIT_BYTES = 256 << 10,
    COMMON_ENTRY_LIMIT = 1 << 16,
};

/* r: a register, n: a number, b: a block, digit: so many bytes, a: an address. */
static const char *const OPERANDS[] = {
    [DW_CFA_nop] = "",
    [DW_CFA_set_loc] = "a",
    [DW_CFA_advance_loc1] = "1",
    [DW_CFA_advance_loc2] = "2",
    [DW_CFA_advance_loc4] = "4",
    [DW_CFA_offset_extended] = "rn",
    [DW_CFA_restore_extended] = "r",
    [DW_CFA_undefined] = "r",
    [DW_CFA_same_value] = "r",
    [DW_CFA_register] = "rr",
    [DW_CFA_remember_state] = "",
    [DW_CFA_restore_state] = "",
    [DW_CFA_def_cfa] = "rn",
    [DW_CFA_def_cfa_register] = "r",
    [DW_CFA_def_cfa_offset] = "n",
    [DW_CFA_def_cfa_expression] = "b",
    [DW_CFA_expression] = "rb",
    [DW_CFA_offset_extended_sf] = "rn",
    [DW_CFA_def_cfa_sf] = "rn",
    [DW_CFA_def_cfa_offset_sf] = "n",
    [DW_CFA_val_offset] = "rn",
    [DW_CFA_val_offset_sf] = "rn",
    [DW_CFA_val_expression] = "rb",
    [DW_CFA_GNU_window_save] = "",
    [DW_CFA_GNU_args_size] = "n",
    [DW_CFA_GNU_negative_offset_extended] = "rn",
};

typedef struct {
    uint8_t encoding; /* of its functions' addresses */
    bool has_augmentation;
} CommonEntry;

static uint64_t read_encoded(Cursor *cursor, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int64_t)(int32_t)cursor_u32(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

static void skip_operand(Cursor *program, char kind, uint8_t encoding)
{
    if (kind == 'a') {
        read_encoded(program, encoding);
    } else if (kind == 'b') {
        cursor_bytes(program, cursor_varint(program));
    } else if (kind == 'n') { /* which may be signed, and so too long for cursor_varint() */
        for (int length = 1; cursor_u8(program) & 0x80; length++)
            if (length == 10)
                cursor_fail(program);
    } else if (kind != 'r') {
        cursor_bytes(program, (size_t)(kind - '0'));
    } else if (cursor_varint(program) >= REGISTER_LIMIT) {
        cursor_fail(program);
    }
}

static bool program_is_sound(Cursor program, uint8_t encoding)
{
    int remembered = 0;
    if (program.left > PROGRAM_LIMIT_BYTES)
        return false;
    while (program.left && !program.failed) {
        uint8_t opcode = cursor_u8(&program);
        const char *operands = opcode < COUNT_OF(OPERANDS) ? OPERANDS[opcode] : NULL;
        if (opcode >= DW_CFA_advance_loc)
            operands = (opcode & 0xc0) == DW_CFA_offset ? "n" : "";
        remembered += (opcode == DW_CFA_remember_state) - (opcode == DW_CFA_restore_state);
        if (!operands || remembered > REMEMBERED_LIMIT)
            return false;
        for (; *operands; operands++)
            skip_operand(&program, *operands, encoding);
    }
    return !program.failed;
}

static bool read_common_entry(const Dwarf_CIE *entry, CommonEntry *common)
{
    *common = (CommonEntry){DW_EH_PE_absptr, entry->augmentation[0] == 'z'};
    Cursor data = cursor_over(entry->augmentation_data, entry->augmentation_data_size);
    for (const char *letter = entry->augmentation + common->has_augmentation; *letter; letter++) {
        if (*letter == 'S')
            continue;
        if (!common->has_augmentation)
            return false;
        if (*letter == 'R')
            common->encoding = cursor_u8(&data);
        else if (*letter == 'P')
            read_encoded(&data, cursor_u8(&data));
        else if (*letter == 'L')
            cursor_u8(&data);
        else if (letter[1]) /* libdw reads no further than a letter that it does not know */
            return false;
    }
    uint8_t base = common->encoding & 0xf0;
    return !data.failed && (base == DW_EH_PE_absptr || base == DW_EH_PE_pcrel) &&
           entry->return_address_register < REGISTER_LIMIT &&
           entry->initial_instructions <= entry->initial_instructions_end &&
           program_is_sound(
               cursor_over(entry->initial_instructions,
                           (size_t)(entry->initial_instructions_end - entry->initial_instructions)),
               common->encoding);
}

static bool add_function(FrameIndex *index, const Section *section, const Dwarf_FDE *entry,
                         Dwarf_Off offset, const CommonEntry *common)
{
    if (!common || entry->start > entry->end)
        return false;
    Cursor fields = cursor_over(entry->start, (size_t)(entry->end - entry->start));
    uint64_t start = read_encoded(&fields, common->encoding);
    uint64_t size_bytes = read_encoded(&fields, common->encoding);
    if (common->encoding & DW_EH_PE_pcrel)
        start += section->address + (uint64_t)((const char *)entry->start - section->bytes.items);
    if (common->has_augmentation)
        cursor_bytes(&fields, cursor_varint(&fields));
    /* A function that the linker dropped is left at address 0. */
    if (start && size_bytes && start <= INT32_MAX && size_bytes <= INT32_MAX)
        vec_push(index, (FunctionExtent){(uint32_t)start, (uint32_t)size_bytes, (uint32_t)offset});
    return program_is_sound(fields, common->encoding);
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const FunctionExtent *)left)->start, ((const FunctionExtent *)right)->start);
}

bool frame_index_build(FrameIndex *index, const Section *section, bool is_eh_frame)
{
    static const unsigned char IDENT[EI_NIDENT] = {
        [EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB};
    Elf_Data data = {.d_buf = section->bytes.items, .d_size = section->bytes.count};
    MAP(Dwarf_Off, CommonEntry) commons = {0};
    bool is_sound = true;
    for (Dwarf_Off offset = 0, next = 0; is_sound; offset = next) {
        Dwarf_CFI_Entry entry;
        if (offset + 4 > data.d_size || load_i32(data.d_buf, offset) == 0)
            break;
        if (dwarf_next_cfi(IDENT, &data, is_eh_frame, offset, &next, &entry) != 0) {
            /* What follows a table that was copied from memory need not be an entry. libdw is
             * sent straight to the entries of an .eh_frame, but walks a .debug_frame. */
            is_sound = is_eh_frame;
            break;
        }
        if (dwarf_cfi_cie_p(&entry))
            is_sound = commons.count < COMMON_ENTRY_LIMIT &&
                       read_common_entry(&entry.cie, map_slot(&commons, offset));
        else
            is_sound = add_function(index, section, &entry.fde, offset,
                                    map_find(&commons, entry.fde.CIE_pointer));
    }
    map_done(&commons);
    if (!is_sound)
        vec_done(index);
    vec_sort(index, compare_starts);
    return index->count;
}

void frame_index_build_from_symbols(FrameIndex *index, const Section *symbols)
{
    Elf64_Sym symbol;
    for (size_t at = 0; at + sizeof symbol <= symbols->bytes.count; at += sizeof symbol) {
        memcpy(&symbol, symbols->bytes.items + at, sizeof symbol);
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
            symbol.st_size && symbol.st_size <= INT32_MAX && symbol.st_value <= INT32_MAX)
            vec_push(index,
                     (FunctionExtent){(uint32_t)symbol.st_value, (uint32_t)symbol.st_size, 0});
    }
    vec_sort(index, compare_starts);
}

const FunctionExtent *frame_index_find(const FrameIndex *index, uint64_t address)
{
    size_t low = BISECT(at, index->count, index->items[at].start <= address);
    const FunctionExtent *found = low ? &index->items[low - 1] : NULL;
    return found && address - found->start < found->size_bytes ? found : NULL;
}
