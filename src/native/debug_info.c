#include "native/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <string.h>

#include "base/map.h"

enum { NESTING_LIMIT = 64 };

typedef struct {
    uint64_t start, end;
    Dwarf_Die die;
} Extent;

typedef VEC(Extent) Extents;

struct DebugInfo {
    Dwarf *dwarf;
    Extents units;                     /* clang and rustc write no .debug_aranges */
    MAP(Dwarf_Off, Extents) functions; /* of each unit */
};

static void add_extents(Extents *extents, Dwarf_Die *die)
{
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start && start < end) /* code that the linker dropped is left at 0 */
            vec_push(extents, (Extent){start, end, *die});
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const Extent *)left)->start, ((const Extent *)right)->start);
}

static int compare_with_extent(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const Extent *extent = item;
    return address < extent->start ? -1 : address >= extent->end;
}

static Dwarf_Die *find_die(const Extents *extents, uint64_t address)
{
    Extent *found = extents->count ? bsearch(&address, extents->items, extents->count,
                                             sizeof *found, compare_with_extent)
                                   : NULL;
    return found ? &found->die : NULL;
}

/* libdw begins by inflating every section that it knows. These tell of variables and macros. */
static void hide_unused_sections(Elf *elf)
{
    size_t names;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         elf && elf_getshdrstrndx(elf, &names) == 0 && (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name &&
            (strncmp(name, ".debug_loc", 10) == 0 || strncmp(name, ".debug_mac", 10) == 0)) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
}

DebugInfo *debug_info_open(Elf *elf)
{
    hide_unused_sections(elf);
    DebugInfo *info = alloc_zeroed(1, sizeof *info);
    info->dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL;
         info->dwarf && dwarf_get_units(info->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
        add_extents(&info->units, &die);
    vec_sort(&info->units, compare_starts);
    if (info->units.count)
        return info;
    debug_info_free(info);
    return NULL;
}

void debug_info_free(DebugInfo *info)
{
    if (!info)
        return;
    for (size_t at = 0; at < info->functions.count; at++)
        vec_done(&info->functions.items[at].value);
    map_done(&info->functions);
    vec_done(&info->units);
    dwarf_end(info->dwarf);
    free(info);
}

static void index_functions(Extents *functions, Dwarf_Die *unit)
{
    Dwarf_Die path[NESTING_LIMIT];
    for (int depth = dwarf_child(unit, path) == 0; depth;) {
        Dwarf_Die *die = &path[depth - 1];
        int tag = dwarf_tag(die);
        if (tag == DW_TAG_subprogram)
            add_extents(functions, die);
        bool may_hold_functions = tag == DW_TAG_namespace || tag == DW_TAG_module ||
                                  tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
        if (may_hold_functions && depth < NESTING_LIMIT && dwarf_child(die, die + 1) == 0) {
            depth++;
            continue;
        }
        while (depth && dwarf_siblingof(&path[depth - 1], &path[depth - 1]) != 0)
            depth--;
    }
    vec_sort(functions, compare_starts);
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/* The file's number counts in the unit that has the attribute, which after LTO is another. */
static const char *file_of(Dwarf_Die *die, unsigned name, const char **directory)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    if (directory)
        *directory = text_of(&unit, DW_AT_comp_dir);
    return dwarf_filesrc(files, number, NULL, NULL);
}

static void add_call(SourceCalls *calls, Dwarf_Die *die, bool with_lines)
{
    SourceCall call = {.name = text_of(die, DW_AT_linkage_name)};
    if (!call.name)
        call.name = text_of(die, DW_AT_name);
    if (with_lines) {
        call.file = file_of(die, DW_AT_decl_file, &call.directory);
        dwarf_decl_line(die, &call.first_line);
    }
    vec_push(calls, call);
}

static void set_line(SourceCall *call, const char *file, int line)
{
    if (!call->file)
        call->file = file;
    if (file && strcmp(basename(file), basename(call->file)) == 0)
        call->line = line;
}

/* Moves to the child that holds the address. */
static bool enter_scope(Dwarf_Die *die, uint64_t address)
{
    for (int result = dwarf_child(die, die); result == 0; result = dwarf_siblingof(die, die)) {
        int tag = dwarf_tag(die);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            dwarf_haspc(die, address) == 1)
            return true;
    }
    return false;
}

void debug_info_find(DebugInfo *info, uint64_t address, bool with_lines, SourceCalls *calls)
{
    calls->count = 0;
    Dwarf_Die *unit = info ? find_die(&info->units, address) : NULL;
    if (!unit)
        return;
    if (map_add(&info->functions, dwarf_dieoffset(unit)))
        index_functions(map_slot(&info->functions, dwarf_dieoffset(unit)), unit);
    Dwarf_Die *function = find_die(map_slot(&info->functions, dwarf_dieoffset(unit)), address);
    if (!function)
        return;
    Dwarf_Die scope = *function;
    add_call(calls, &scope, with_lines);
    for (int depth = 0; depth < NESTING_LIMIT && enter_scope(&scope, address); depth++) {
        if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
            continue;
        Dwarf_Attribute attribute;
        Dwarf_Word line = 0;
        dwarf_formudata(dwarf_attr(&scope, DW_AT_call_line, &attribute), &line);
        if (with_lines)
            set_line(vec_last(calls), file_of(&scope, DW_AT_call_file, NULL), (int)line);
        add_call(calls, &scope, with_lines);
    }
    Dwarf_Line *row = with_lines ? dwarf_getsrc_die(unit, address) : NULL;
    int line;
    if (row && dwarf_lineno(row, &line) == 0)
        set_line(vec_last(calls), dwarf_linesrc(row, NULL, NULL), line);
}
