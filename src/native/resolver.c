#include "native/resolver.h"

#include <unistd.h>

#include "native/cython_lines.h"
#include "native/debug_info.h"
#include "native/demangle.h"
#include "native/machinery.h"

struct Resolver {
    BinaryFile file;
    char *path;
    bool is_interpreter;
    int debug_fd;
    Elf *elf, *debug_elf;
    SymbolTable symbols;
    DebugInfo *info;
    SourceCalls calls;
    Demangler demangler;
    CythonLines *cython_lines;
};

Resolver *resolver_open(const BinaryFile *file, bool is_interpreter, bool with_debug_data)
{
    Resolver *resolver = alloc_zeroed(1, sizeof *resolver);
    elf_version(EV_CURRENT);
    resolver->path = alloc_string(file->path);
    resolver->file = *file;
    resolver->file.path = resolver->path;
    resolver->cython_lines = cython_lines_new(&resolver->file);
    resolver->demangler.path = resolver->path;
    resolver->is_interpreter = is_interpreter;
    resolver->elf = elf_begin(file->fd, ELF_C_READ_MMAP, NULL);
    resolver->info = with_debug_data ? debug_info_open(resolver->elf) : NULL;
    resolver->debug_fd = with_debug_data && !resolver->info ? debug_file_open(file) : -1;
    if (resolver->debug_fd >= 0) {
        resolver->debug_elf = elf_begin(resolver->debug_fd, ELF_C_READ_MMAP, NULL);
        resolver->info = debug_info_open(resolver->debug_elf);
        symbol_table_add(&resolver->symbols, resolver->debug_elf);
    }
    symbol_table_add(&resolver->symbols, resolver->elf);
    return resolver;
}

void resolver_free(Resolver *resolver)
{
    cython_lines_free(resolver->cython_lines);
    debug_info_free(resolver->info);
    elf_end(resolver->elf);
    elf_end(resolver->debug_elf);
    if (resolver->debug_fd >= 0)
        close(resolver->debug_fd);
    vec_done(&resolver->symbols);
    vec_done(&resolver->calls);
    vec_done(&resolver->demangler.name);
    free(resolver->path);
    free(resolver);
}

static void add_call(Resolver *resolver, SourceCall *call, Buffer *found)
{
    const char *name = demangle(&resolver->demangler, call->name);
    CythonPart part = resolver->demangler.part;
    if (part != NOT_CYTHON && call->file) {
        cython_lines_translate(resolver->cython_lines, call);
        name = demangle(&resolver->demangler, call->name);
    }
    buffer_pool_text(found, name);
    if (call->file && call->file[0] != '/' && call->directory && call->directory[0] == '/')
        buffer_format(found, "%.*s/", RESOLVED_TEXT_BYTES, call->directory);
    buffer_format(found, "%.*s%c%d%c%d%c%d%c", RESOLVED_TEXT_BYTES, call->file ? call->file : "", 0,
                  call->first_line, 0, call->line, 0, part, 0);
}

AddressSpan resolver_find(Resolver *resolver, uint64_t address, uint64_t function, Buffer *found)
{
    SourceCalls *calls = &resolver->calls;
    AddressSpan same;
    const char *symbol = symbol_table_find(&resolver->symbols, address, function, &same);
    /* Most addresses are in machinery. And the interpreter's own line tables, which link-time
     * optimization makes into a few large ones, would take 80 MB. */
    bool is_hidden = symbol && resolver->is_interpreter && native_hides_inlined(symbol);
    debug_info_find(is_hidden ? NULL : resolver->info, address, !resolver->is_interpreter, calls);
    vec_extend(calls, 1);
    if (symbol)
        calls->items[0].name = symbol;
    found->count = 0;
    for (size_t at = 0; calls->items[0].name && at < calls->count; at++)
        if (calls->items[at].name && found->count + 4 * RESOLVED_TEXT_BYTES < RESOLVED_LIMIT_BYTES)
            add_call(resolver, &calls->items[at], found);
    return resolver->info && !is_hidden ? (AddressSpan){address, address + 1} : same;
}
