#include "cpython/code.h"

#include "base/map.h"
#include "cpython/code_object.h"
#include "cpython/opcodes.h"

enum {
    CACHE_BYTES = 6 << 20, /* past this, the code that was not met lately is forgotten */
    LATELY_ROUNDS = 64,
    /* Code is checked less closely once its youth is over, which takes longer in a program that
     * frees code. Through 3.11 its contents are then compared only now and again. */
    YOUTH_ROUNDS = 512,
    LONG_YOUTH_ROUNDS = 8192,
    CONTENTS_ROUNDS = 128,
};

struct CodeCache {
    CodeLoader loader;
    Map index; /* address: position in `codes` */
    VEC(Code *) codes;
    size_t size_bytes, sweep_at_bytes;
    uint64_t round, generation;
    uint64_t loads, forgotten;
    bool has_seen_reuse;
    Code *flawed; /* read in part, so not kept beyond the next load or round */
    StringId opcode_names[256];

    VEC(Code *) checking;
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

void code_cache_free(CodeCache *cache)
{
    if (!cache)
        return;
    for (size_t at = 0; at < cache->codes.count; at++)
        code_free(cache->codes.items[at]);
    code_free(cache->flawed);
    code_loader_done(&cache->loader);
    map_done(&cache->index);
    vec_done(&cache->codes);
    vec_done(&cache->checking);
    vec_done(&cache->ranges);
    vec_done(&cache->bytes);
    free(cache);
}

static Code *find(const CodeCache *cache, Address address)
{
    const uint64_t *position = map_find(&cache->index, address);
    return position ? cache->codes.items[*position] : NULL;
}

static void forget(CodeCache *cache, Code *code)
{
    uint64_t position = *map_slot(&cache->index, code->address);
    Code *last = cache->codes.items[--cache->codes.count];
    cache->codes.items[position] = last;
    *map_slot(&cache->index, last->address) = position;
    map_remove(&cache->index, code->address);
    cache->size_bytes -= code_size_bytes(code);
    cache->forgotten++;
    code_free(code);
}

static void forget_flawed(CodeCache *cache)
{
    code_free(cache->flawed);
    cache->flawed = NULL;
}

void code_cache_begin_round(CodeCache *cache, uint64_t generation)
{
    cache->round++;
    cache->generation = generation;
    forget_flawed(cache);
    if (cache->size_bytes < cache->sweep_at_bytes)
        return;
    for (size_t at = cache->codes.count; at--;)
        if (cache->round - cache->codes.items[at]->checked_round > LATELY_ROUNDS)
            forget(cache, cache->codes.items[at]);
    cache->sweep_at_bytes = MAX(CACHE_BYTES, 2 * cache->size_bytes);
}

uint64_t code_cache_generation(const CodeCache *cache)
{
    return cache->generation;
}

uint64_t code_cache_loads(const CodeCache *cache)
{
    return cache->loads;
}

static bool is_settled(const CodeCache *cache, const Code *code)
{
    uint64_t youth = cache->has_seen_reuse ? LONG_YOUTH_ROUNDS : YOUTH_ROUNDS;
    return !code->is_generated && cache->round - code->first_round >= youth;
}

size_t code_cache_count_settled(const CodeCache *cache, const RawFrame *frames, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        if (frames[at].owner == OWNER_ENTRY || (at && frames[at].code == frames[at - 1].code))
            continue;
        const Code *code = find(cache, frames[at].code);
        if (!code || !is_settled(cache, code))
            return at;
    }
    return count;
}

static bool contents_are_due(const CodeCache *cache, const Code *code)
{
    return cache->loader.layout->code.version == ABSENT &&
           (!is_settled(cache, code) || cache->round - code->contents_round >= CONTENTS_ROUNDS);
}

static void queue_check(CodeCache *cache, Code *code)
{
    if (code->checked_round == cache->round)
        return;
    code->checked_round = cache->round;
    if (cache->generation && code->checked_generation == cache->generation)
        return;
    code->checked_generation = cache->generation;
    vec_push(&cache->checking, code);
    vec_push(&cache->ranges, (Range){code->address, NULL, cache->loader.header_bytes, false});
    for (size_t at = 0; at < CODE_CONTENTS && contents_are_due(cache, code); at++)
        vec_push(&cache->ranges, code->contents[at]);
}

static uint64_t hash_contents(const Range *ranges)
{
    uint64_t hash = 0;
    for (size_t at = 0; at < CODE_CONTENTS; at++)
        hash = hash_bytes(hash, ranges[at].into, ranges[at].ok ? ranges[at].size_bytes : 0);
    return hash;
}

static void run_checks(CodeCache *cache, Memory *memory)
{
    if (cache->checking.count == 0)
        return;
    memory_read_packed(memory, cache->ranges.items, cache->ranges.count, &cache->bytes);
    bool has_seen_reuse = cache->has_seen_reuse;
    const Range *range = cache->ranges.items;
    for (size_t at = 0; at < cache->checking.count; at++) {
        Code *code = cache->checking.items[at];
        bool is_same =
            range->ok && code_identity(cache->loader.layout, range->into) == code->identity;
        range++;
        if (contents_are_due(cache, code)) {
            is_same = is_same && hash_contents(range) == code->contents_hash;
            code->contents_round = cache->round;
            range += CODE_CONTENTS;
        }
        if (!is_same) {
            has_seen_reuse = true;
            forget(cache, code);
        }
    }
    cache->has_seen_reuse = has_seen_reuse;
    cache->checking.count = cache->ranges.count = 0;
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

static Code *load(CodeCache *cache, Memory *memory, Address address)
{
    if (cache->flawed && cache->flawed->address == address)
        return cache->flawed;
    Code *code = code_load(&cache->loader, memory, address);
    if (!code)
        return NULL;
    cache->loads++;
    if (code->flaws & ~FLAW(TRUNCATED_STRING)) {
        forget_flawed(cache);
        return cache->flawed = code;
    }
    code->first_round = code->checked_round = cache->round;
    code->checked_generation = cache->generation;
    if (contents_are_due(cache, code)) {
        for (size_t at = 0; at < CODE_CONTENTS; at++)
            vec_push(&cache->ranges, code->contents[at]);
        memory_read_packed(memory, cache->ranges.items, cache->ranges.count, &cache->bytes);
        code->contents_hash = hash_contents(cache->ranges.items);
        code->contents_round = cache->round;
        cache->ranges.count = 0;
    }
    *map_slot(&cache->index, address) = cache->codes.count;
    vec_push(&cache->codes, code);
    cache->size_bytes += code_size_bytes(code);
    return code;
}

static Code *code_at(CodeCache *cache, Memory *memory, Address address)
{
    Code *code = find(cache, address);
    if (code && code->checked_round != cache->round) {
        queue_check(cache, code);
        run_checks(cache, memory);
        code = find(cache, address);
    }
    return code || !address ? code : load(cache, memory, address);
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
    const Place *place = lines_find(&code->places, unit);
    Frame frame = {code->function, place->line,       place->end_line,
                   place->column,  place->end_column, 0};
    uint8_t opcode;
    Address start = unit - (uint32_t)(code->units[unit] >> INSTRUCTION_KIND_BITS);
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
    Place *place = lines_find(&code->places, (uint32_t)unit);
    if (!place->frame)
        place->frame = symbols_intern_line(cache->loader.symbols, code->function, place->line);
    return place->frame;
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
        .function = code->function,
        .code_flags = code->flags,
        .size_bytes = code->frame_bytes,
        .hidden = raw->owner == OWNER_THREAD && unit < code->first_traceable,
        .instruction =
            unit < 0 ? INSTRUCTION_PLAIN : code->units[unit] & ((1 << INSTRUCTION_KIND_BITS) - 1),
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
