/* A symbol as the name that its author wrote.
 *
 * A mangled name of a few hundred bytes can take years to expand. So a name is cut at a length, and
 * a timer ends the work on it. That takes over SIGVTALRM: use this in a process of one thread. */
#pragma once

#include "base/buffer.h"

enum { DEMANGLED_LIMIT_BYTES = 1024 };

/* Cython makes up to three C functions of one in a .pyx file. Each calls the next. */
typedef enum { NOT_CYTHON, CYTHON_WRAPPER, CYTHON_DEF, CYTHON_BODY } CythonPart;

/* For the symbols of one binary. Zero all but `path`, and release it with vec_done(&it->name). */
typedef struct {
    const char *path;  /* borrowed. It tells where a Cython module's name ends */
    unsigned timeouts; /* after a few, C++ and Rust names stay mangled */
    Buffer name;       /* the latest */
    CythonPart part;   /* of the latest */
} Demangler;

/* Handles C++, Rust and Cython, and drops what compilers add: `.cold`, `.isra.0`, `@GLIBC_2.34`.
 * The result holds until the next call. */
const char *demangle(Demangler *demangler, const char *symbol) __attribute__((returns_nonnull));
