#include "cpython/code.h"

#include "base/clock.h"
#include "base/map.h"
#include "cpython/opcodes.h"

enum {
    CACHE_BYTES = 6 << 20, /* past this, the code that was not met lately is forgotten */
    LATELY_ROUNDS = 256,
    THREAD_ATTACHED = 1,
};

/* Code from a file is not replaced in less time than this: its file must be read first. */
#define PROMPT_LOAD_NS (200 * NS_PER_US)

/* Positions in `ranges`. */
typedef struct {
    Code *code;
    size_t header, contents[CODE_CONTENTS];
} Check;

struct CodeCache {
    CodeLoader loader;
    MAP(Address, Code *) codes;
    Code *recent[64]; /* some of those, by bits of their addresses */
    size_t size_bytes, sweep_at_bytes;
    uint64_t round, generation;
    uint64_t forgotten;
    Address reused[256]; /* where code has been seen replaced, by hash */
    bool has_seen_executors;
    Code *flawed; /* read in part, so not kept beyond the next load or round */
    StringId opcode_names[256];

    /* Of a thread's reading; zero in a census. */
    int64_t copied_ns;
    Memory *later; /* no older than the frames */
    bool may_be_compiled, has_loaded_executors;

    VEC(Check) checks;
    VEC(Range) ranges;
    Buffer bytes;
};

CodeCache *code_cache_new(const Layout *layout, Memory *direct, Symbols *symbols, bool opcodes)
{
    CodeCache *cache = alloc_zeroed(1, sizeof *cache);
    cache->loader =
        (CodeLoader){.layout = layout, .direct = direct, .symbols = symbols, .opcodes = opcodes};
    code_loader_init(&cache->loader);
    cache->sweep_at_bytes = CACHE_BYTES;
    cache->round = 1;
    return cache;
}

static Code **recent_slot(CodeCache *cache, Address address)
{
    return &cache->recent[address / 16 % COUNT_OF(cache->recent)];
}

static Code *find(const CodeCache *cache, Address address)
{
    Code **code = map_find(&cache->codes, address);
    return code ? *code : NULL;
}

static void forget(CodeCache *cache, Code *code)
{
    map_remove(&cache->codes, code->address);
    *recent_slot(cache, code->address) = NULL;
    cache->size_bytes -= code_size_bytes(code);
    cache->forgotten++;
    code_free(code);
}

static void forget_flawed(CodeCache *cache)
{
    code_free(cache->flawed);
    cache->flawed = NULL;
}

void code_cache_set_symbols(CodeCache *cache, Symbols *symbols)
{
    while (cache->codes.count)
        forget(cache, cache->codes.items[cache->codes.count - 1].value);
    forget_flawed(cache);
    memset(cache->opcode_names, 0, sizeof cache->opcode_names);
    cache->forgotten++;
    cache->loader.symbols = symbols;
}

Symbols *code_cache_symbols(const CodeCache *cache)
{
    return cache->loader.symbols;
}

void code_cache_free(CodeCache *cache)
{
    if (!cache)
        return;
    code_cache_set_symbols(cache, NULL);
    code_loader_done(&cache->loader);
    map_done(&cache->codes);
    vec_done(&cache->checks);
    vec_done(&cache->ranges);
    vec_done(&cache->bytes);
    free(cache);
}

void code_cache_begin_round(CodeCache *cache)
{
    cache->round++;
    cache->generation = 0;
    cache->later = NULL;
    cache->may_be_compiled = false;
    forget_flawed(cache);
    if (cache->size_bytes < cache->sweep_at_bytes)
        return;
    for (size_t at = cache->codes.count; at--;)
        if (cache->round - cache->codes.items[at].value->checked_round > LATELY_ROUNDS)
            forget(cache, cache->codes.items[at].value);
    cache->sweep_at_bytes = MAX(CACHE_BYTES, 2 * cache->size_bytes);
}

Address code_generation_address(const Layout *layout, Address interpreter)
{
    Offset offset = layout->interpreter.code_generation;
    return offset == ABSENT ? 0 : interpreter + (Address)offset;
}

uint64_t code_generation_of(Address interpreter, uint32_t count)
{
    return (interpreter << 16) + count;
}

static uint64_t read_generation(const Layout *layout, Memory *memory, Memory *later,
                                Address thread_state)
{
    Address interpreter;
    uint32_t count;
    bool ok =
        layout->interpreter.code_generation != ABSENT &&
        memory_read_word(memory, thread_state + (Address)layout->thread.interpreter,
                         &interpreter) &&
        memory_read(later, code_generation_address(layout, interpreter), &count, sizeof count);
    return ok ? code_generation_of(interpreter, count) : 0;
}

/* A thread that has let go of the interpreter has called out. 3.13 does not say more than that. */
static bool may_be_compiled(const CodeCache *cache, Memory *memory, Address thread_state)
{
    const Layout *layout = cache->loader.layout;
    Address executor = cache->has_seen_executors;
    int32_t state;
    if (layout->thread.executor != ABSENT)
        memory_read_word(memory, thread_state + (Address)layout->thread.executor, &executor);
    return executor &&
           memory_read(memory, thread_state + (Address)layout->thread.state, &state,
                       sizeof state) &&
           state == THREAD_ATTACHED;
}

void code_cache_begin_reading(CodeCache *cache, Memory *memory, FrameCopy copy)
{
    Memory *later = copy.was_held ? memory : cache->loader.direct;
    code_cache_begin_round(cache);
    cache->generation =
        copy.generation ? copy.generation
                        : read_generation(cache->loader.layout, memory, later, copy.thread_state);
    cache->later = later;
    cache->copied_ns = copy.time_ns;
    cache->may_be_compiled = may_be_compiled(cache, memory, copy.thread_state);
    cache->has_loaded_executors = false;
}

bool code_cache_leaf_is_compiled(const CodeCache *cache, const FrameChain *chain)
{
    if (!cache->may_be_compiled || cache->loader.layout->thread.executor != ABSENT)
        return cache->may_be_compiled;
    /* An executor follows inline calls, so it may be a caller's. */
    for (size_t at = chain->count; at-- && chain->items[at].owner != OWNER_ENTRY;) {
        const Code *code = find(cache, chain->items[at].code);
        if (code && code->has_executors)
            return true;
    }
    return false;
}

bool code_cache_loaded_compiled(const CodeCache *cache)
{
    return cache->has_loaded_executors && cache->loader.layout->thread.executor == ABSENT;
}

uint64_t code_cache_generation(const CodeCache *cache)
{
    return cache->generation;
}

static size_t add_range(CodeCache *cache, Address address, size_t size_bytes)
{
    vec_push(&cache->ranges, (Range){.address = address, .size_bytes = size_bytes});
    return cache->ranges.count - 1;
}

static void queue_check(CodeCache *cache, Code *code)
{
    if (code->checked_round == cache->round)
        return;
    code->checked_round = cache->round;
    if (cache->generation && code->checked_generation == cache->generation)
        return;
    code->checked_generation = cache->generation;
    Check check = {code, add_range(cache, code->address, cache->loader.header_bytes), {0}};
    const Check *last = cache->checks.count ? vec_last(&cache->checks) : NULL;
    for (size_t at = 0; code->content_bytes.count && at < CODE_CONTENTS; at++) {
        Range wanted = code->contents[at];
        bool is_shared = last && last->code->contents[at].address == wanted.address &&
                         last->code->contents[at].size_bytes == wanted.size_bytes;
        check.contents[at] =
            is_shared ? last->contents[at] : add_range(cache, wanted.address, wanted.size_bytes);
    }
    vec_push(&cache->checks, check);
}

static bool passes(const CodeCache *cache, const Check *check)
{
    const Range *header = &cache->ranges.items[check->header];
    Code *code = check->code;
    bool is_same = header->ok && code_matches_header(cache->loader.layout, code, header->into);
    for (size_t at = 0; is_same && code->content_bytes.count && at < CODE_CONTENTS; at++) {
        const Range *range = &cache->ranges.items[check->contents[at]];
        is_same = range->ok && memcmp(range->into, code->contents[at].into, range->size_bytes) == 0;
    }
    return is_same;
}

static Address *reused_slot(CodeCache *cache, Address address)
{
    return &cache->reused[hash_word(0, address) % COUNT_OF(cache->reused)];
}

static void run_checks(CodeCache *cache, Memory *memory)
{
    if (cache->checks.count == 0)
        return;
    memory_read_packed(cache->later ? cache->later : memory, cache->ranges.items,
                       cache->ranges.count, &cache->bytes);
    for (size_t at = 0; at < cache->checks.count; at++) {
        Code *code = cache->checks.items[at].code;
        if (passes(cache, &cache->checks.items[at])) {
            cache->has_seen_executors |= code->has_executors;
        } else {
            *reused_slot(cache, code->address) = code->address;
            forget(cache, code);
        }
    }
    cache->checks.count = cache->ranges.count = 0;
}

uint64_t code_cache_check(CodeCache *cache, Memory *memory, const RawFrame *frames, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        if (at && frames[at].code == frames[at - 1].code)
            continue;
        Code *code = find(cache, frames[at].code);
        if (code)
            queue_check(cache, code);
    }
    run_checks(cache, memory);
    return cache->forgotten;
}

size_t code_cache_count_standing(CodeCache *cache, const RawFrame *frames, size_t count)
{
    const Layout *layout = cache->loader.layout;
    for (size_t at = 0; at < count; at++)
        add_range(cache, frames[at].address, frame_header_bytes(layout));
    memory_read_packed(cache->loader.direct, cache->ranges.items, count, &cache->bytes);
    cache->ranges.count = 0;
    for (size_t at = 0; at < count; at++) {
        const Range *range = &cache->ranges.items[at];
        RawFrame now =
            range->ok ? frame_decode(layout, range->address, range->into) : (RawFrame){0};
        if (!range->ok || now.code != frames[at].code || now.is_finished)
            return at;
        if (now.instruction != frames[at].instruction)
            return at + 1;
    }
    return count;
}

/* While a load is held up, other code can take the very addresses of this one and of its strings,
 * which mixes their names. So a second load must agree with a slow one. */
static Code *load_unmixed(CodeCache *cache, Address address)
{
    int64_t began_ns = clock_now_ns();
    Code *code = code_load(&cache->loader, address);
    if (!code || code->flaws || !cache->later || clock_now_ns() - began_ns <= PROMPT_LOAD_NS)
        return code;
    Code *again = code_load(&cache->loader, address);
    bool agrees = again && again->function == code->function;
    code_free(again);
    if (agrees)
        return code;
    code_free(code);
    return NULL;
}

static Code *load(CodeCache *cache, Address address)
{
    if (cache->flawed && cache->flawed->address == address)
        return cache->flawed;
    Code *code = load_unmixed(cache, address);
    if (!code)
        return NULL;
    cache->has_seen_executors |= code->has_executors;
    cache->has_loaded_executors |= code->has_executors;
    if (cache->later && (code->is_generated || *reused_slot(cache, address) == address ||
                         clock_now_ns() - cache->copied_ns > PROMPT_LOAD_NS))
        code->doubtful_round = cache->round;
    if (code->flaws & ~FLAW(TRUNCATED_STRING)) {
        forget_flawed(cache);
        return cache->flawed = code;
    }
    code->checked_round = cache->round;
    code->checked_generation = cache->generation;
    *map_slot(&cache->codes, address) = code;
    cache->size_bytes += code_size_bytes(code);
    return code;
}

static Code *code_at(CodeCache *cache, Memory *memory, Address address)
{
    Code **recent = recent_slot(cache, address);
    Code *code = *recent && (*recent)->address == address ? *recent : find(cache, address);
    *recent = code;
    if (code && code->checked_round != cache->round) {
        queue_check(cache, code);
        run_checks(cache, memory);
        code = find(cache, address);
    }
    return code || !address ? code : load(cache, address);
}

/* Free-threaded builds give each thread its own copy of the bytecode. */
static Address bytecode_of(const Layout *layout, Memory *memory, Code *code, int32_t tlbc_index)
{
    if (tlbc_index == 0)
        return code->bytecode;
    Address copies;
    if (tlbc_index != code->tlbc_index || !code->tlbc_bytecode) {
        code->tlbc_index = tlbc_index;
        memory_read_word(memory, code->address + (Address)layout->code.tlbc, &copies);
        memory_read_word(memory, copies + sizeof(Address) * (1 + (Address)tlbc_index),
                         &code->tlbc_bytecode);
    }
    return code->tlbc_bytecode;
}

/* -1 before the first instruction. */
static int64_t unit_of(const Layout *layout, const RawFrame *raw, Address bytecode)
{
    int64_t position = (int64_t)raw->instruction;
    if (layout->code.bytecode != ABSENT)
        return (int64_t)(raw->instruction - bytecode) / 2;
    return layout->minor == 9 && position > 0 ? position / 2 : position;
}

static FrameId frame_with_opcode(CodeCache *cache, Memory *memory, const Code *code,
                                 Address bytecode, uint32_t unit)
{
    Symbols *symbols = cache->loader.symbols;
    const Location *location = lines_find(&code->locations, unit);
    Frame frame = {code->function,
                   location->line,
                   location->end_line,
                   location->column,
                   location->end_column,
                   0,
                   0,
                   0};
    uint8_t opcode;
    Address start = unit - code->units[unit].back;
    if (memory_read(memory, bytecode + 2 * start, &opcode, 1)) {
        const char *name = opcode_name(cache->loader.layout->minor, opcode);
        if (name && !cache->opcode_names[opcode])
            cache->opcode_names[opcode] = symbols_intern_string(symbols, name);
        frame.opcode = cache->opcode_names[opcode];
    }
    return symbols_intern_frame(symbols, frame);
}

static FrameId frame_at(CodeCache *cache, Memory *memory, Code *code, Address bytecode,
                        int64_t unit)
{
    if (unit < 0)
        return symbols_intern_line(cache->loader.symbols, code->function, code->first_line);
    if (cache->loader.opcodes)
        return frame_with_opcode(cache, memory, code, bytecode, (uint32_t)unit);
    if (code->last_frame && code->last_unit == unit)
        return code->last_frame;
    Location *location = lines_find(&code->locations, (uint32_t)unit);
    if (!location->frame)
        location->frame =
            symbols_intern_line(cache->loader.symbols, code->function, location->line);
    code->last_unit = (uint32_t)unit;
    return code->last_frame = location->frame;
}

bool code_cache_resolve(CodeCache *cache, Memory *memory, const RawFrame *raw, LiveFrame *frame)
{
    Code *code = code_at(cache, memory, raw->code);
    if (!code)
        return false;
    Address bytecode = bytecode_of(cache->loader.layout, memory, code, raw->tlbc_index);
    int64_t unit = unit_of(cache->loader.layout, raw, bytecode);
    if (unit < -1 || unit >= code->unit_count)
        return false;
    *frame = (LiveFrame){
        .address = raw->address,
        .generator = raw->generator,
        .unit = (int32_t)unit,
        .code = raw->code,
        .function = code->function,
        .code_flags = code->flags,
        .size_bytes = code->frame_bytes,
        .stack_offset = code->stack_offset,
        .callable = unit < 0 ? 0 : code->units[unit].callable,
        .hidden = raw->owner == OWNER_THREAD && unit < code->first_traceable,
        .is_shim = code->first_traceable >= (int64_t)code->unit_count,
        .is_doubtful = code->doubtful_round == cache->round,
        .role = code->role,
        .instruction = unit < 0 ? INSTRUCTION_PLAIN : code->units[unit].kind,
        .flaws = code->flaws,
    };
    frame->frame = frame_at(cache, memory, code, bytecode, unit);
    return true;
}

bool code_cache_decode(CodeCache *cache, Memory *memory, Address address, const void *copy,
                       LiveFrame *frame)
{
    RawFrame raw = frame_decode(cache->loader.layout, address, copy);
    return code_cache_resolve(cache, memory, &raw, frame);
}

FrameId code_cache_frame_at(CodeCache *cache, Memory *memory, const LiveFrame *frame, uint32_t unit)
{
    Code *code = code_at(cache, memory, frame->code);
    return code && unit < code->unit_count ? frame_at(cache, memory, code, code->bytecode, unit)
                                           : 0;
}
