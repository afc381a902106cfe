#include "native/code_map.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"
#include "native/machine_code.h"
#include "target/proc_text.h"

enum {
    SITE_LIMIT = 1 << 16,
    EVAL_LIMIT_BYTES = 256 << 10,
    /* Of a loop that runs the instructions itself; each has over 28,000. */
    EVAL_LEAST_BYTES = 8 << 10,
    RELOAD_SHARE = 100, /* reloads take at most one part in so many of the time */
};
#define RELOAD_BURST_NS (10 * NS_PER_S) /* that may be spent ahead */

/* One executable mapping. */
typedef struct {
    Address start, end;
    Image image; /* that it is part of; zeroed for generated code */
    bool is_opened, is_stale;
    LoadedHeaders *headers; /* owned; NULL until it is opened, or when it cannot be */
    Binary *binary;
    uint64_t used_in; /* the last unwind that met it */
} Region;

typedef VEC(Region) Regions;

struct CodeMap {
    Binaries *binaries;
    const Process *process;
    Memory *memory;
    Address interpreter;
    Regions regions; /* in order of address */
    int64_t reloads_paid_until_ns;
    MAP(Address, Site *) sites;
    MAP(Address, Rule) prologue_rules;
    MAP(Address, Address) callees;
    Address eval, eval_cold_part; /* the starts of the two */
    bool has_tail_calls;
    bool checks_paths; /* /proc has links to the mapped files, and they read as its list does */
    bool has_seen_unloading;
    uint64_t unwind, openings;
    VEC(uint32_t) used; /* the regions that this unwind has met, but for the interpreter's */
    VEC(Range) ranges;
    Buffer bytes;
};

static void regions_done(Regions *regions)
{
    for (size_t at = 0; at < regions->count; at++) {
        free(regions->items[at].image.path);
        free(regions->items[at].headers);
    }
    vec_done(regions);
}

static void forget_addresses(CodeMap *map)
{
    for (size_t at = 0; at < map->sites.count; at++)
        free(map->sites.items[at].value);
    map_done(&map->sites);
    map_done(&map->prologue_rules);
    map_done(&map->callees);
}

void code_map_free(CodeMap *map)
{
    if (!map)
        return;
    forget_addresses(map);
    regions_done(&map->regions);
    vec_done(&map->used);
    vec_done(&map->ranges);
    vec_done(&map->bytes);
    free(map);
}

static Regions list_regions(CodeMap *map)
{
    char program[PATH_MAX];
    ssize_t length = readlinkat(map->process->proc_fd, "exe", program, sizeof program - 1);
    program[MAX(length, 0)] = '\0';
    Regions regions = {0};
    if (!proc_read(map->process->proc_fd, "maps", &map->bytes))
        return regions;
    Cursor lines = cursor_over(map->bytes.items, map->bytes.count);
    Mapping head = {0}; /* the latest mapping of the start of a file */
    bool head_has_data = false;
    for (Mapping mapping; proc_next_mapping(&lines, &mapping);) {
        bool is_vdso = mapping.path.left == 6 && memcmp(mapping.path.at, "[vdso]", 6) == 0;
        bool continues =
            mapping.inode && mapping.inode == head.inode && mapping.device == head.device;
        /* A small file's later segments may map its first page again. */
        if (is_vdso || (mapping.inode && !mapping.offset && (!continues || head_has_data))) {
            head = mapping;
            head_has_data = false;
            continues = true;
        }
        head_has_data |= continues && mapping.writable;
        if (!mapping.executable)
            continue;
        Region region = {.start = mapping.start, .end = mapping.end};
        if (continues) {
            char *path = alloc_format("%.*s", (int)head.path.left, head.path.at);
            region.image = (Image){.start = head.start,
                                   .end = head.end,
                                   .file_key = {head.device, head.inode},
                                   .path = path,
                                   .is_program = strcmp(path, program) == 0};
        }
        vec_push(&regions, region);
    }
    return regions;
}

static int compare_with_region(const void *key, const void *item)
{
    Address address = *(const Address *)key;
    const Region *region = item;
    return address < region->start ? -1 : address >= region->end;
}

static Region *region_at(const Regions *regions, Address address)
{
    return regions->count ? bsearch(&address, regions->items, regions->count, sizeof(Region),
                                    compare_with_region)
                          : NULL;
}

bool code_map_reload(CodeMap *map)
{
    int64_t now_ns = clock_now_ns();
    if (map->reloads_paid_until_ns > now_ns + RELOAD_BURST_NS)
        return false;
    int64_t started_ns = clock_thread_cpu_ns();
    Regions regions = list_regions(map);
    size_t kept = 0;
    for (Region *region = regions.items; region < regions.items + regions.count; region++) {
        Region *old = region_at(&map->regions, region->start);
        if (!old || old->is_stale || old->start != region->start || old->end != region->end ||
            !file_key_equals(old->image.file_key, region->image.file_key))
            continue;
        Region fresh = *region;
        *region = *old;
        *old = fresh;
        kept++;
    }
    bool lost_some = kept != map->regions.count;
    bool changed = lost_some || kept != regions.count;
    regions_done(&map->regions);
    map->regions = regions;
    if (lost_some)
        forget_addresses(map);
    for (size_t at = 0; changed && at < map->sites.count; at++)
        map->sites.items[at].value->region =
            (uint32_t)(region_at(&regions, map->sites.items[at].key) - regions.items);
    map->used.count = 0;
    map->reloads_paid_until_ns = MAX(map->reloads_paid_until_ns, now_ns) +
                                 (clock_thread_cpu_ns() - started_ns) * RELOAD_SHARE;
    return changed;
}

/* Compilers move a function's rare paths to a part of its own, which has no name in a stripped
 * binary. It is the one function into whose middle the eval loop jumps again and again. */
static Address find_cold_part(CodeMap *map, const Region *region, FunctionExtent eval)
{
    size_t size_bytes = MIN(eval.size_bytes, EVAL_LIMIT_BYTES);
    Address bias = region->headers->bias;
    vec_reserve(&map->bytes, size_bytes);
    if (!memory_read(map->memory, bias + eval.start, map->bytes.items, size_bytes))
        return 0;
    MAP(uint32_t, uint32_t) jumps = {0};
    Address found = 0;
    for (size_t at = 0; at < size_bytes && !found; at++) {
        uint64_t target = machine_code_far_jump((const uint8_t *)map->bytes.items + at,
                                                size_bytes - at, eval.start + at);
        if (target - eval.start < eval.size_bytes ||
            region_at(&map->regions, bias + target) != region)
            continue;
        uint32_t start = binary_function(region->binary, target).start;
        if (start && start != target && ++*map_slot(&jumps, start) == 8)
            found = bias + start;
    }
    map_done(&jumps);
    return found;
}

static void find_eval_loop(CodeMap *map, const Region *region)
{
    LoadedElf elf;
    if (!loaded_elf_read(&elf, map->memory, region->image.start))
        return;
    const char *name = "_PyEval_EvalFrameDefault";
    map->eval = loaded_elf_symbol(&elf, map->memory, name);
    if (!map->eval)
        map->eval = image_hidden_symbol(map->process, &region->image, &elf, name);
    FunctionExtent eval = binary_function(region->binary, map->eval - elf.bias);
    map->eval_cold_part = find_cold_part(map, region, eval);
    map->has_tail_calls = eval.size_bytes < EVAL_LEAST_BYTES;
}

/* Whether the image's place has gone to another file since it was listed. The list escapes some
 * characters of a path. */
static bool is_replaced(const CodeMap *map, const Image *image)
{
    if (!image->path || image->path[0] != '/' || strchr(image->path, '\\'))
        return false;
    char name[64];
    char path[PATH_MAX];
    snprintf(name, sizeof name, "map_files/%" PRIx64 "-%" PRIx64, image->start, image->end);
    ssize_t length = readlinkat(map->process->proc_fd, name, path, sizeof path - 1);
    if (length < 0)
        return errno == ENOENT;
    path[length] = '\0';
    return strcmp(path, image->path) != 0;
}

static void open_region(CodeMap *map, Region *region)
{
    LoadedHeaders headers;
    bool is_image =
        region->image.path && loaded_headers_read(&headers, map->memory, region->image.start);
    region->is_stale = map->checks_paths && is_replaced(map, &region->image);
    if (region->is_stale)
        return;
    region->is_opened = true;
    map->openings++;
    if (!is_image)
        return;
    bool is_interpreter =
        map->interpreter >= headers.base && map->interpreter - headers.bias < headers.size_bytes;
    region->headers = alloc_copy(&headers, sizeof headers);
    region->binary = binaries_add(map->binaries, map->process, map->memory, &region->image,
                                  &headers, is_interpreter);
    if (region->binary && is_interpreter && !map->eval)
        find_eval_loop(map, region);
}

CodeMap *code_map_new(Binaries *binaries, const Process *process, Memory *memory,
                      Address interpreter)
{
    CodeMap *map = alloc_zeroed(1, sizeof *map);
    *map = (CodeMap){
        .binaries = binaries, .process = process, .memory = memory, .interpreter = interpreter};
    code_map_reload(map);
    /* Every stack needs the interpreter's tables, and its code lies just before its data. */
    size_t count = map->regions.count;
    while (count && map->regions.items[count - 1].start > interpreter)
        count--;
    if (count) {
        open_region(map, &map->regions.items[count - 1]);
        map->checks_paths = !is_replaced(map, &map->regions.items[count - 1].image);
    }
    return map;
}

static Site *add_site(CodeMap *map, Address address)
{
    Region *region = region_at(&map->regions, address);
    if (region && !region->is_opened)
        open_region(map, region);
    if (!region || !region->is_opened)
        return NULL;
    Site site = {.address = address, .region = (uint32_t)(region - map->regions.items)};
    if (region->binary && address - region->headers->bias <= UINT32_MAX) {
        site.binary = region->binary;
        site.offset = (uint32_t)(address - region->headers->bias);
        uint32_t start = binary_function(site.binary, site.offset).start;
        site.function = start ? region->headers->bias + start : 0;
        site.is_eval =
            start && (site.function == map->eval || site.function == map->eval_cold_part);
        site.calls_handlers = site.is_eval && map->has_tail_calls;
        site.rule = binary_rule(site.binary, site.offset);
        if (site.rule.kind == RULE_NONE) /* musl and the vDSO of aarch64 have no table for it */
            site.rule = machine_code_signal_rule(map->memory, address + 1);
    }
    Site *kept = alloc_copy(&site, offsetof(Site, rule) + rule_size_bytes(&site.rule));
    *map_slot(&map->sites, address) = kept;
    return kept;
}

static Site *find_site(CodeMap *map, Address address)
{
    Site **known = map_find(&map->sites, address);
    return known ? *known : add_site(map, address);
}

static const Site *use_site(CodeMap *map, const Site *site)
{
    Region *region = site ? &map->regions.items[site->region] : NULL;
    if (region && region->used_in != map->unwind) {
        region->used_in = map->unwind;
        if (region->binary && !region->binary->is_interpreter && !region->image.is_program)
            vec_push(&map->used, site->region);
    }
    return site;
}

const Site *code_map_find(CodeMap *map, Address address)
{
    return use_site(map, find_site(map, address));
}

const Site *code_map_find_caller(CodeMap *map, Address address, const Site *callee)
{
    if (!callee->caller || callee->caller->address != address)
        ((Site *)callee)->caller = find_site(map, address);
    return use_site(map, callee->caller);
}

const Rule *code_map_prologue_rule(CodeMap *map, Address address, const Site *site)
{
    if (map_add(&map->prologue_rules, address) && site->function) {
        uint8_t code[PROLOGUE_LIMIT_BYTES];
        size_t size_bytes = MIN(sizeof code, address - site->function);
        if (memory_read(map->memory, site->function, code, size_bytes))
            *map_slot(&map->prologue_rules, address) = machine_code_prologue_rule(code, size_bytes);
    }
    return map_slot(&map->prologue_rules, address);
}

Address code_map_callee(CodeMap *map, Address return_address)
{
    if (map_add(&map->callees, return_address))
        *map_slot(&map->callees, return_address) = machine_code_callee(map->memory, return_address);
    return *map_slot(&map->callees, return_address);
}

void code_map_begin(CodeMap *map)
{
    map->unwind++;
    map->used.count = 0;
    if (map->sites.count > SITE_LIMIT)
        forget_addresses(map);
}

uint64_t code_map_openings(const CodeMap *map)
{
    return map->openings;
}

bool code_map_has_seen_unloading(const CodeMap *map)
{
    return map->has_seen_unloading;
}

bool code_map_confirm(CodeMap *map, Memory *memory)
{
    map->ranges.count = 0;
    for (size_t at = 0; at < map->used.count; at++) {
        const LoadedHeaders *headers = map->regions.items[map->used.items[at]].headers;
        vec_push(&map->ranges, (Range){.address = headers->signature_address,
                                       .size_bytes = headers->signature_bytes});
    }
    if (map->ranges.count)
        memory_read_packed(memory, map->ranges.items, map->ranges.count, &map->bytes);
    bool confirmed = true;
    for (size_t at = 0; at < map->used.count && !memory->fatal_errno; at++) {
        Region *region = &map->regions.items[map->used.items[at]];
        const Range *range = &map->ranges.items[at];
        region->is_stale =
            !range->ok || memcmp(range->into, region->headers->signature, range->size_bytes) != 0;
        confirmed &= !region->is_stale;
    }
    map->has_seen_unloading |= !confirmed;
    return confirmed;
}
