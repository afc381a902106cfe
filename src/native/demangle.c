#include "native/demangle.h"

#include <ctype.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/text.h"

enum {
    SYMBOL_LIMIT_BYTES = 16 << 10, /* libiberty takes about 300 bytes of stack for each */
    TIMEOUT_US = 20000,
    TIMEOUT_LIMIT = 8,
};

static const char DIGITS[] = "0123456789";

static bool skip(const char **text, const char *prefix)
{
    bool matches = strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += matches ? strlen(prefix) : 0;
    return matches;
}

/* After its kind, Cython writes each scope as LENGTH NAME _, and then the function's own name. That
 * of a `def` follows a serial number, unless it is the first, so "4read_csv" can be read two ways.
 * A class is taken to have a capital letter. */
static CythonPart cython_name(const char *symbol, const char *module, Buffer *name)
{
    while (skip(&symbol, "__pyx_fuse_"))
        while (isdigit((unsigned char)*symbol) || (*symbol == '_' && symbol[1] != '_'))
            symbol++;
    bool is_wrapper = skip(&symbol, "__pyx_pw_");
    bool is_def = !is_wrapper && skip(&symbol, "__pyx_pf_");
    bool is_numbered = is_wrapper || is_def || skip(&symbol, "__pyx_gb_");
    const char *slot = NULL; /* of a type, as in __pyx_tp_descr_get_3lib_Cached */
    size_t slot_bytes = 0;
    if (!is_numbered && skip(&symbol, "__pyx_tp_")) {
        slot = symbol;
        slot_bytes = strcspn(symbol, DIGITS);
        symbol += slot_bytes;
    } else if (!is_numbered && !skip(&symbol, "__pyx_f_") && !skip(&symbol, "__pyx_getprop_")) {
        return NOT_CYTHON;
    }
    size_t module_bytes = strcspn(module, ".");
    bool in_module = false;
    for (;;) {
        char *scope;
        size_t length = isdigit((unsigned char)*symbol) ? strtoul(symbol, &scope, 10) : 0;
        if (!length || length >= SYMBOL_LIMIT_BYTES || strnlen(scope, length + 1) <= length ||
            scope[length] != '_' || !scope[length + 1])
            break;
        bool is_module = !in_module && length == module_bytes && !memcmp(scope, module, length);
        if (is_numbered && in_module && !isdigit((unsigned char)scope[length + 1]) &&
            (is_wrapper || !isupper((unsigned char)scope[strspn(scope, "_")])))
            break;
        buffer_format(name, "%.*s.", (int)length, scope);
        name->count = is_module ? 0 : name->count;
        in_module |= is_module;
        symbol = scope + length + 1;
    }
    buffer_add_text(name, symbol + strspn(symbol, DIGITS));
    if (slot_bytes)
        buffer_format(name, ".tp_%.*s", (int)slot_bytes - 1, slot);
    return is_wrapper ? CYTHON_WRAPPER : is_def ? CYTHON_DEF : CYTHON_BODY;
}

/* libiberty's demanglers that write through a callback keep their state on the stack, so they can
 * be left by a jump. */
typedef enum { EXPANSION_FAILED, EXPANSION_DONE, EXPANSION_TIMED_OUT } Expansion;

static struct {
    sigjmp_buf exit;
    volatile sig_atomic_t is_under_way;
    char text[DEMANGLED_LIMIT_BYTES];
    size_t size_bytes;
} expansion;

static void add_piece(const char *piece, size_t size_bytes, void *unused)
{
    (void)unused;
    size_bytes = MIN(size_bytes, sizeof expansion.text - expansion.size_bytes);
    memcpy(expansion.text + expansion.size_bytes, piece, size_bytes);
    expansion.size_bytes += size_bytes;
    if (expansion.size_bytes == sizeof expansion.text)
        siglongjmp(expansion.exit, EXPANSION_DONE);
}

static void time_out(int signal_number)
{
    (void)signal_number;
    if (expansion.is_under_way)
        siglongjmp(expansion.exit, EXPANSION_TIMED_OUT);
}

/* An older Rust name is also a valid C++ one, so Rust's is tried first. */
static Expansion expand(const char *symbol)
{
    switch (sigsetjmp(expansion.exit, 0)) {
    case EXPANSION_DONE:
        return EXPANSION_DONE;
    case EXPANSION_TIMED_OUT:
        return EXPANSION_TIMED_OUT;
    default:
        break;
    }
    expansion.is_under_way = true;
    expansion.size_bytes = 0;
    if (rust_demangle_callback(symbol, 0, add_piece, NULL))
        return EXPANSION_DONE;
    expansion.size_bytes = 0;
    /* The limit would refuse every symbol of over 1,024 bytes. */
    return cplus_demangle_v3_callback(symbol, DMGL_NO_RECURSE_LIMIT, add_piece, NULL)
               ? EXPANSION_DONE
               : EXPANSION_FAILED;
}

static bool mangled_name(Demangler *demangler, const char *symbol)
{
    if (symbol[0] != '_' || (symbol[1] != 'Z' && symbol[1] != 'R') ||
        demangler->timeouts >= TIMEOUT_LIMIT)
        return false;
    sigaction(SIGVTALRM,
              &(struct sigaction){.sa_handler = time_out, .sa_flags = SA_NODEFER | SA_RESTART},
              NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = TIMEOUT_US}, NULL);
    Expansion result = expand(symbol);
    expansion.is_under_way = false;
    demangler->timeouts += result == EXPANSION_TIMED_OUT;
    if (result == EXPANSION_DONE)
        buffer_add(&demangler->name, expansion.text, expansion.size_bytes);
    return result == EXPANSION_DONE;
}

const char *demangle(Demangler *demangler, const char *symbol)
{
    Buffer *name = &demangler->name;
    skip(&symbol, "__GI_"); /* glibc's alias for calls from within */
    char *plain = alloc_format("%.*s", SYMBOL_LIMIT_BYTES, symbol);
    plain[strcspn(plain, "@")] = '\0';
    name->count = 0;
    if (mangled_name(demangler, plain)) { /* Cython's own are mangled when it makes C++ */
        free(plain);
        plain = alloc_string(buffer_text(name));
        name->count = 0;
    } else if (plain[0]) {
        plain[1 + strcspn(plain + 1, ".")] = '\0';
    }
    demangler->part = cython_name(plain, text_basename(demangler->path), name);
    if (demangler->part == NOT_CYTHON)
        buffer_add_text(name, plain);
    free(plain);
    name->count = MIN(name->count, DEMANGLED_LIMIT_BYTES);
    return buffer_text(name);
}
