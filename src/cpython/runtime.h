/* Finding the interpreter in a process, by its contents. */
#pragma once

#include "cpython/layout.h"
#include "target/images.h"

typedef struct {
    Address address; /* _PyRuntime */
    Address none;    /* _Py_NoneStruct; 0 when the symbol is hidden */
    uint32_t hexversion;
    char version[24]; /* 3.14.2t */
    bool is_32_bit;   /* with RUNTIME_UNSUPPORTED: it may not be Python at all */
    Layout layout;
} Runtime;

typedef enum {
    RUNTIME_FOUND,
    RUNTIME_STARTING, /* Python is mapped but has no interpreter yet: try again soon */
    RUNTIME_NOT_PYTHON,
    RUNTIME_UNSUPPORTED, /* a Python that we cannot read */
    RUNTIME_UNREADABLE,  /* gone, or not ours to read */
} RuntimeStatus;

/* Any status but RUNTIME_FOUND comes with a message. `version` is set wherever it is known. */
RuntimeStatus runtime_find(Runtime *runtime, const Process *process, Error *error);

/* The same, for looking at many processes or at one many times. `plain_files` starts empty and
 * remembers the libraries that hold no Python. Release it with map_done(). */
RuntimeStatus runtime_search(Runtime *runtime, const Process *process, FileKeys *plain_files,
                             Error *error);
