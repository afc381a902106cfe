#include "cpython/call_slots.h"

#include <fnmatch.h>

#include "base/cursor.h"
#include "cpython/opcodes.h"

/* What the argument adds to an instruction's effect. */
typedef enum {
    FIXED,
    LESS_ARG,
    PLUS_ARG,
    LESS_PAIRS,
    LESS_BIT,
    PLUS_BIT,
    LESS_FLAGS,
    LESS_IF_3,
    LESS_IF_4,
    PLUS_BYTES
} Shape;

typedef enum {
    ON,       /* to the next instruction */
    CALLS,    /* likewise, and leaves its result in the callable's slot */
    PRECALLS, /* 3.11's first half of a call, which may make it */
    EXTENDS,  /* the next one's argument */
    ENDS,
    BRANCHES,    /* forwards */
    BRANCHES_TO, /* an absolute place */
    JUMPS,
    JUMPS_TO,
} Flow;

/* The first row that matches an instruction's name, up to its last minor version, is its own. That
 * covers the specialised forms. A jump backwards leads to nothing new. */
static const struct {
    const char *pattern;
    int8_t last_minor, effect;
    uint8_t shape, flow;
    int8_t effect_on_jump;
} ROWS[] = {
/* clang-format off */
#define ROW(pattern, last, effect, shape, flow) {pattern, last, effect, shape, flow, effect}
#define PLAIN(pattern, effect) ROW(pattern, 99, effect, FIXED, ON)
#define UNTIL(last, pattern, effect) ROW(pattern, last, effect, FIXED, ON)
    ROW("", 99, 0, FIXED, ENDS), /* for what is not listed: returns and raises */

    PLAIN("CALL_INTRINSIC_1", 0), PLAIN("CALL_INTRINSIC_2", -1),
    ROW("CALL_FUNCTION_EX", 10, -1, LESS_BIT, CALLS), ROW("CALL_FUNCTION_EX", 13, -2, LESS_BIT, CALLS),
    ROW("CALL_*EX_*", 99, -3, FIXED, CALLS), ROW("CALL_FUNCTION_EX", 99, -3, FIXED, CALLS),
    ROW("CALL_FUNCTION", 10, 0, LESS_ARG, CALLS), ROW("CALL_*", 10, -1, LESS_ARG, CALLS),
    ROW("PRECALL*", 11, 0, LESS_ARG, PRECALLS), ROW("CALL*", 11, -1, FIXED, CALLS),
    ROW("CALL_KW*", 99, -2, LESS_ARG, CALLS), ROW("CALL*", 99, -1, LESS_ARG, CALLS),

    ROW("EXTENDED_ARG*", 99, 0, FIXED, EXTENDS),
    ROW("JUMP_FORWARD", 99, 0, FIXED, JUMPS), ROW("JUMP_ABSOLUTE", 99, 0, FIXED, JUMPS_TO),
    PLAIN("POP_JUMP_BACKWARD_*", -1),
    ROW("POP_JUMP_*", 10, -1, FIXED, BRANCHES_TO), ROW("POP_JUMP_*", 99, -1, FIXED, BRANCHES),
    {"JUMP_IF_*_OR_POP", 10, -1, FIXED, BRANCHES_TO, 0}, {"JUMP_IF_*_OR_POP", 99, -1, FIXED, BRANCHES, 0},
    ROW("JUMP_IF_NOT_EXC_MATCH", 99, -2, FIXED, BRANCHES_TO),
    {"FOR_ITER*", 11, 1, FIXED, BRANCHES, -1}, ROW("FOR_ITER*", 99, 1, FIXED, BRANCHES),
    {"SEND*", 11, 0, FIXED, BRANCHES, -1}, ROW("SEND*", 99, 0, FIXED, BRANCHES),
    {"SETUP_FINALLY", 99, 0, FIXED, BRANCHES, 6}, {"SETUP_WITH", 99, 1, FIXED, BRANCHES, 6},
    {"SETUP_ASYNC_WITH", 99, 0, FIXED, BRANCHES, 5},

    /* 3.11's pairs keep their second instruction. */
    UNTIL(12, "LOAD_*__*", 1), UNTIL(12, "STORE_FAST__*", -1),
    PLAIN("LOAD_FAST*_LOAD_FAST*", 2), PLAIN("STORE_FAST_LOAD_FAST", 0), PLAIN("STORE_FAST_STORE_FAST", -2),
    UNTIL(11, "LOAD_ATTR*", 0), ROW("LOAD_ATTR*", 99, 0, PLUS_BIT, ON),
    UNTIL(10, "LOAD_GLOBAL", 1), ROW("LOAD_GLOBAL*", 99, 1, PLUS_BIT, ON),
    ROW("LOAD_SUPER_ATTR*", 99, -2, PLUS_BIT, ON), PLAIN("LOAD_FROM_DICT_*", 0), PLAIN("LOAD_*", 1),
    PLAIN("STORE_ATTR*", -2), PLAIN("STORE_SUBSCR*", -3), PLAIN("STORE_SLICE", -4), PLAIN("STORE_*", -1),
    PLAIN("DELETE_ATTR", -1), PLAIN("DELETE_SUBSCR", -2), PLAIN("DELETE_*", 0),

    PLAIN("BINARY_SLICE", -2), PLAIN("BINARY_*", -1), PLAIN("INPLACE_*", -1), PLAIN("UNARY_*", 0),
    PLAIN("COMPARE_OP*", -1), PLAIN("CONTAINS_OP*", -1), PLAIN("IS_OP", -1), PLAIN("TO_BOOL*", 0),

    ROW("BUILD_SLICE", 99, -1, LESS_IF_3, ON), ROW("BUILD_MAP", 99, 1, LESS_PAIRS, ON),
    ROW("BUILD_CONST_KEY_MAP", 99, 0, LESS_ARG, ON), ROW("BUILD_INTERPOLATION", 99, -1, LESS_BIT, ON),
    PLAIN("BUILD_TEMPLATE", -1), ROW("BUILD_*", 99, 1, LESS_ARG, ON),
    ROW("UNPACK_SEQUENCE*", 99, -1, PLUS_ARG, ON), ROW("UNPACK_EX", 99, 0, PLUS_BYTES, ON),
    PLAIN("LIST_TO_TUPLE", 0), PLAIN("LIST_*", -1), PLAIN("SET_*", -1), PLAIN("DICT_*", -1), PLAIN("MAP_ADD", -2),
    ROW("FORMAT_VALUE", 99, 0, LESS_IF_4, ON), PLAIN("FORMAT_SIMPLE", 0), PLAIN("FORMAT_WITH_SPEC", -1),
    PLAIN("CONVERT_VALUE", 0), PLAIN("MAKE_CELL", 0),
    ROW("MAKE_FUNCTION", 10, -1, LESS_FLAGS, ON), ROW("MAKE_FUNCTION", 12, 0, LESS_FLAGS, ON), PLAIN("MAKE_FUNCTION", 0),

    PLAIN("POP_TOP", -1), PLAIN("POP_BLOCK", 0), UNTIL(10, "POP_EXCEPT", -3), PLAIN("POP_EXCEPT", -1),
    UNTIL(14, "POP_ITER", -1), PLAIN("POP_ITER", -2), PLAIN("PUSH_*", 1),
    PLAIN("COPY", 1), PLAIN("COPY_*", 0), PLAIN("DUP_TOP", 1), PLAIN("DUP_TOP_TWO", 2), PLAIN("ROT_*", 0),
    PLAIN("SWAP", 0), PLAIN("NOP", 0), PLAIN("NOT_TAKEN", 0), PLAIN("RESUME*", 0), PLAIN("KW_NAMES", 0),

    UNTIL(14, "GET_ITER", 0), PLAIN("GET_ITER*", 1), PLAIN("GET_ANEXT", 1), PLAIN("GET_LEN", 1), PLAIN("GET_*", 0),
    UNTIL(12, "END_FOR", -2), PLAIN("END_FOR", -1), UNTIL(14, "END_SEND", -1), PLAIN("END_SEND", -2),
    UNTIL(10, "END_ASYNC_FOR", -7), PLAIN("END_ASYNC_FOR", -2),
    PLAIN("RETURN_GENERATOR", 1), PLAIN("GEN_START", 0), PLAIN("YIELD_VALUE", 0), PLAIN("YIELD_FROM", -1),
    PLAIN("ASYNC_GEN_WRAP", 0), PLAIN("CLEANUP_THROW", -1),

    PLAIN("BEFORE_*", 1), PLAIN("WITH_EXCEPT_START", 1), PLAIN("CHECK_E*_MATCH", 0), PLAIN("PREP_RERAISE_STAR", -1),
    PLAIN("IMPORT_FROM", 1), PLAIN("IMPORT_*", -1), PLAIN("PRINT_EXPR", -1), PLAIN("SETUP_ANNOTATIONS", 0),
    UNTIL(10, "MATCH_CLASS", -1), PLAIN("MATCH_CLASS", -2), UNTIL(10, "MATCH_KEYS", 2), PLAIN("MATCH_*", 1),
    /* clang-format on */
};

void stack_effects_init(StackEffects *effects, int minor)
{
    static const char TRACED[] = "INSTRUMENTED_";
    *effects = (StackEffects){.minor = minor};
    for (size_t opcode = 0; opcode < COUNT_OF(effects->rows); opcode++) {
        const char *name = opcode_name(minor, (uint8_t)opcode);
        if (name && strncmp(name, TRACED, strlen(TRACED)) == 0)
            name += strlen(TRACED);
        for (size_t row = 1; name && !effects->rows[opcode] && row < COUNT_OF(ROWS); row++)
            if (minor <= ROWS[row].last_minor && name[0] == ROWS[row].pattern[0] &&
                fnmatch(ROWS[row].pattern, name, 0) == 0)
                effects->rows[opcode] = (uint8_t)row;
    }
}

static int64_t effect_of_argument(Shape shape, int64_t argument)
{
    const int64_t effects[] = {
        [FIXED] = 0,
        [LESS_ARG] = -argument,
        [PLUS_ARG] = argument,
        [LESS_PAIRS] = -2 * argument,
        [LESS_BIT] = -(argument & 1),
        [PLUS_BIT] = argument & 1,
        [LESS_FLAGS] = -__builtin_popcount(argument & 15),
        [LESS_IF_3] = -(argument == 3),
        [LESS_IF_4] = -(argument >> 2 & 1),
        [PLUS_BYTES] = (argument & 255) + (argument >> 8),
    };
    return effects[shape];
}

enum { UNREACHED = -1 };

typedef struct {
    int32_t *at; /* before each unit */
    size_t count;
    bool disagree;
} Depths;

static void arrive(Depths *depths, uint64_t unit, int64_t depth)
{
    if (unit >= depths->count)
        return;
    depths->disagree |= depth < 0 || depth > INT16_MAX ||
                        (depths->at[unit] != UNREACHED && depths->at[unit] != depth);
    depths->at[unit] = (int32_t)depth;
}

static uint32_t read_handler_field(Cursor *table)
{
    uint32_t value = 0;
    uint8_t byte;
    do {
        byte = cursor_u8(table);
        value = value << 6 | (byte & 63U);
    } while (byte & 64);
    return value;
}

static void arrive_at_handlers(Depths *depths, const Buffer *handlers)
{
    for (Cursor table = cursor_over(handlers->items, handlers->count);
         table.left && !table.failed;) {
        uint32_t fields[4]; /* start, length, handler, and depth with a bit for a saved position */
        for (size_t at = 0; at < COUNT_OF(fields); at++)
            fields[at] = read_handler_field(&table);
        arrive(depths, fields[2], (int64_t)(fields[3] >> 1) + (fields[3] & 1) + 1);
    }
}

void call_slots_find(const StackEffects *effects, const Buffer *bytecode, const Buffer *handlers,
                     CodeUnit *units)
{
    const uint8_t *bytes = (const uint8_t *)bytecode->items;
    Depths depths = {.count = bytecode->count / 2};
    depths.at = alloc_resize(NULL, depths.count + 1, sizeof *depths.at);
    memset(depths.at, 0xff, depths.count * sizeof *depths.at);
    arrive(&depths, 0, 0);
    arrive_at_handlers(&depths, handlers);
    uint32_t argument = 0;
    for (size_t unit = 0, next; unit < depths.count && !depths.disagree; unit = next) {
        uint8_t opcode = bytes[2 * unit];
        size_t row = effects->rows[opcode];
        Flow flow = ROWS[row].flow;
        next = unit + 1 + opcode_cache_units(effects->minor, opcode);
        argument = argument << 8 | bytes[2 * unit + 1];
        int64_t depth = depths.at[unit];
        int64_t after = depth + ROWS[row].effect + effect_of_argument(ROWS[row].shape, argument);
        uint64_t distance = effects->minor == 9 ? argument / 2 : argument;
        argument = flow == EXTENDS ? argument : 0;
        if (depth == UNREACHED)
            continue;
        if (flow >= BRANCHES)
            arrive(&depths, (flow == BRANCHES || flow == JUMPS ? next : 0) + distance,
                   depth + ROWS[row].effect_on_jump);
        if (flow != ENDS && flow < JUMPS)
            arrive(&depths, next, after);
        int64_t callable = flow == CALLS ? after : flow == PRECALLS ? after - 1 : 0;
        units[unit].callable = callable > 0 && callable <= UINT8_MAX ? (uint8_t)callable : 0;
    }
    for (size_t unit = 0; depths.disagree && unit < depths.count; unit++)
        units[unit].callable = 0;
    free(depths.at);
}
