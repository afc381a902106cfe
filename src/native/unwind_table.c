#include "native/unwind_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

struct UnwindTable {
    FrameIndex index;
    Buffer file; /* an ELF file with this table alone */
    Elf *elf;
    Dwarf *dwarf; /* for .debug_frame, whose `cfi` it owns */
    Dwarf_CFI *cfi;
};

/* libdw finds entries through .eh_frame_hdr. Ours lists only those that were checked. */
static Section make_search_table(const FrameIndex *index, const Section *frames)
{
    Section table = {.name = ".eh_frame_hdr", .type = SHT_PROGBITS};
    uint8_t start[] = {1, DW_EH_PE_udata4, DW_EH_PE_udata4, DW_EH_PE_udata4};
    uint32_t fields[] = {(uint32_t)frames->address, (uint32_t)index->count};
    buffer_add(&table.bytes, start, sizeof start);
    buffer_add(&table.bytes, fields, sizeof fields);
    for (const FunctionExtent *at = index->items; at < index->items + index->count; at++) {
        uint32_t row[] = {at->start, (uint32_t)frames->address + at->entry_offset};
        buffer_add(&table.bytes, row, sizeof row);
    }
    return table;
}

UnwindTable *unwind_table_open(int fd, bool is_eh_frame)
{
    UnwindTable *table = alloc_zeroed(1, sizeof *table);
    Section sections[2] = {{.name = is_eh_frame ? ".eh_frame" : ".debug_frame"}};
    if (section_read(fd, sections) && sections->address <= INT32_MAX &&
        frame_index_build(&table->index, sections, is_eh_frame)) {
        if (is_eh_frame)
            sections[1] = make_search_table(&table->index, sections);
        sections_to_file(sections, is_eh_frame ? 2 : 1, &table->file);
        table->elf = elf_memory(table->file.items, table->file.count);
        table->dwarf = is_eh_frame ? NULL : dwarf_begin_elf(table->elf, DWARF_C_READ, NULL);
        table->cfi = is_eh_frame ? dwarf_getcfi_elf(table->elf) : dwarf_getcfi(table->dwarf);
    }
    vec_done(&sections[0].bytes);
    vec_done(&sections[1].bytes);
    if (table->cfi)
        return table;
    unwind_table_free(table);
    return NULL;
}

void unwind_table_free(UnwindTable *table)
{
    if (!table)
        return;
    if (table->dwarf)
        dwarf_end(table->dwarf);
    else
        dwarf_cfi_end(table->cfi);
    elf_end(table->elf);
    vec_done(&table->file);
    vec_done(&table->index);
    free(table);
}

const FunctionExtent *unwind_table_function(const UnwindTable *table, uint64_t address)
{
    return table ? frame_index_find(&table->index, address) : NULL;
}

/* A value of a DWARF expression that is worked out with the PC known and other registers not:
 * `base + number`, or with `is_load`, `number` more than the word at `base + offset`. */
typedef struct {
    int base; /* a register, BASE_CFA or CONSTANT */
    bool is_load;
    uint64_t offset, number;
} Term;

enum { CONSTANT = -1, TERM_LIMIT = 8 };

static bool make_operand(const Dwarf_Op *op, uint64_t pc, Term *term)
{
    uint64_t number = op->number;
    *term = (Term){.base = CONSTANT, .number = number};
    if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
        return true;
    if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
        term->number = (uint64_t)(op->atom - DW_OP_lit0);
        return true;
    }
    if (op->atom == DW_OP_call_frame_cfa) {
        *term = (Term){.base = BASE_CFA};
        return true;
    }
    if (op->atom == DW_OP_bregx || op->atom == DW_OP_regx)
        term->number = op->atom == DW_OP_bregx ? op->number2 : 0;
    else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
        number = (uint64_t)(op->atom - DW_OP_breg0);
    else
        return false;
    if (number == NATIVE_PC)
        term->number += pc; /* only its low bits are asked for, in the PLT */
    else
        term->base = (int)number;
    return number < NATIVE_REGISTERS;
}

static bool combine(uint8_t atom, Term *left, const Term *right)
{
    if (right->base != CONSTANT)
        return false;
    if (atom == DW_OP_plus || atom == DW_OP_minus) {
        left->number += atom == DW_OP_plus ? right->number : -right->number;
        return true;
    }
    if (atom == DW_OP_and)
        left->number &= right->number;
    else if (atom == DW_OP_ge)
        left->number = (int64_t)left->number >= (int64_t)right->number;
    else if (atom == DW_OP_shl)
        left->number <<= right->number % 64;
    else
        return false;
    return left->base == CONSTANT;
}

static bool load(Term *term)
{
    if (term->is_load)
        return false;
    *term = (Term){.base = term->base, .is_load = true, .offset = term->number};
    return true;
}

static bool reduce(const Dwarf_Op *ops, size_t count, uint64_t pc, Term *result)
{
    Term terms[TERM_LIMIT];
    size_t depth = 0;
    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
        if (depth < TERM_LIMIT && make_operand(op, pc, &terms[depth]))
            depth++;
        else if (depth && op->atom == DW_OP_plus_uconst)
            terms[depth - 1].number += op->number;
        else if (depth > 1 && combine(op->atom, &terms[depth - 2], &terms[depth - 1]))
            depth--;
        else if (!depth || op->atom != DW_OP_deref || !load(&terms[depth - 1]))
            return false;
    }
    if (depth)
        *result = terms[depth - 1];
    return depth && result->base != CONSTANT;
}

static Move move_of(int target, const Term *term)
{
    return (Move){(uint8_t)target, (uint8_t)term->base, term->is_load,
                  (int32_t)(term->is_load ? term->offset : term->number)};
}

/* Returns false for a register that is lost. */
static bool add_move(Rule *rule, Dwarf_Frame *frame, int column, int target, uint64_t pc)
{
    Dwarf_Op room[3];
    Dwarf_Op *ops;
    size_t count;
    Term term = {.base = column};
    if (dwarf_frame_register(frame, column, room, &ops, &count) != 0)
        return false;
    if (!count && (ops || column == target))
        return !ops;
    if (count) {
        bool is_value = ops[count - 1].atom == DW_OP_stack_value;
        bool is_register = ops[count - 1].atom == DW_OP_regx;
        if (!reduce(ops, count - is_value, pc, &term) ||
            (!is_value && !is_register && !load(&term)) || (term.is_load && term.number))
            return false;
    }
    rule->moves[rule->move_count++] = move_of(target, &term);
    return true;
}

static RuleKind fill_rule(Rule *rule, Dwarf_Frame *frame, uint64_t pc)
{
    bool is_signal;
    int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal);
    Dwarf_Op room[3];
    Dwarf_Op *ops;
    size_t count;
    if (return_column < 0 || return_column >= NATIVE_REGISTERS ||
        dwarf_frame_register(frame, return_column, room, &ops, &count) != 0)
        return RULE_NONE;
    if (ops && !count)
        return RULE_ROOT;
    Term cfa;
    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || !reduce(ops, count, pc, &cfa) ||
        cfa.base == BASE_CFA || !add_move(rule, frame, return_column, NATIVE_PC, pc) ||
        !rule->move_count)
        return RULE_NONE;
    rule->cfa = move_of(NATIVE_SP, &cfa);
    rule->cfa_addend = cfa.is_load ? (int32_t)cfa.number : 0;
    for (int number = 0; number < NATIVE_PC; number++)
        if (number != NATIVE_SP && (is_signal || CALLEE_SAVED & REGISTER_BIT(number)))
            add_move(rule, frame, number, number, pc);
    return is_signal ? RULE_SIGNAL : RULE_CALLER;
}

Rule unwind_table_rule(UnwindTable *table, uint64_t address)
{
    Rule rule = {.kind = RULE_NONE};
    Dwarf_Frame *frame;
    if (unwind_table_function(table, address) &&
        dwarf_cfi_addrframe(table->cfi, address, &frame) == 0) {
        rule.kind = (uint8_t)fill_rule(&rule, frame, address);
        free(frame);
    }
    return rule;
}
