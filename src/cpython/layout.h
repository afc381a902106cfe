/* Where one build of CPython keeps the things that we read: a built-in table for its version,
 * overridden by whatever the interpreter publishes in _Py_DebugOffsets.
 *
 * Members are byte offsets unless they say otherwise. Each is small enough to index a copy of
 * LAYOUT_COPY_BYTES, except those of the runtime and the interpreter. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "target/memory.h"

typedef int32_t Offset;
enum { ABSENT = -1, LAYOUT_COPY_BYTES = 2048 };

typedef struct {
    int minor;
    bool free_threaded;

    struct {
        Offset interpreters; /* the newest */
        Offset main_thread;  /* its pthread id */
        Offset gil;          /* the structure itself, through 3.11 */
    } runtime;

    struct {
        Offset next, id, threads;
        Offset gil;             /* a pointer, from 3.12 */
        Offset gc_collecting;   /* an int */
        Offset gc_frame;        /* the frame that set off the collection, from 3.15 */
        Offset code_generation; /* from 3.14 */
        Offset modules;
        Offset tasks; /* the head of the list of ended threads' tasks, from 3.14 */
    } interpreter;

    struct {
        Offset enabled; /* an int, in free-threaded builds */
        Offset last_holder, locked, switch_number;
        Offset cond, cond_bytes; /* the condition variable on which threads wait for it */
    } gil;

    struct {
        Offset next, interpreter;
        Offset unique_id; /* `id` */
        Offset pthread_id, native_id;
        Offset frame;  /* the newest frame; ABSENT where `cframe` leads to it */
        Offset cframe; /* 3.11 and 3.12 */
        Offset cframe_frame;
        Offset chunk, chunk_top; /* datastack_chunk, datastack_top */
        Offset base_frame;       /* a pointer, from 3.15 */
        Offset raised;           /* the exception being raised */
        Offset exc_info;
        Offset state;           /* an int: 0 detached, 1 attached, 2 suspended; from 3.13 */
        Offset gil_requested;   /* an int, from 3.15 */
        Offset executor;        /* the JIT's code that it is in, from 3.14 */
        Offset context_version; /* changes as it enters or leaves a context, or a greenlet */
        /* asyncio's, which may lie beyond LAYOUT_COPY_BYTES. */
        Offset dict;                /* holds the running loop, through 3.12 */
        Offset running_loop;        /* from 3.13 */
        Offset running_task, tasks; /* from 3.14 */
    } thread;

    struct {
        Offset value, previous; /* _PyErr_StackItem */
    } exc_info;

    struct {
        Offset previous, code;
        Offset instruction; /* f_lasti (an int) through 3.10, then prev_instr or instr_ptr */
        Offset owner;       /* a byte, from 3.11 */
        Offset is_entry;    /* a byte, on 3.11 */
        Offset stack_top;   /* f_stacktop, f_stackdepth, stacktop or stackpointer */
        Offset state;       /* a byte: f_executing (3.9) or f_state (3.10) */
        Offset generator;   /* f_gen, through 3.10 */
        Offset value_stack; /* f_valuestack, through 3.10 */
        Offset tlbc_index;  /* an int, in free-threaded builds from 3.14 */
        Offset locals;      /* localsplus; also the size of the header */
        int32_t stack_top_is_pointer; /* 0 where it is an int that counts slots */
        Offset globals;
    } frame;

    struct {
        Offset name; /* co_qualname from 3.11, co_name before */
        Offset filename, line_table;
        Offset first_line, flags, stack_size; /* ints */
        Offset local_count;                   /* co_nlocalsplus, from 3.11 */
        Offset local_names;                   /* a tuple */
        Offset first_traceable;               /* an int, from 3.11 */
        Offset version;                       /* co_version, from 3.12 */
        Offset unit_count;                    /* ob_size, from 3.11 */
        Offset bytecode;                      /* co_code_adaptive, from 3.11 */
        Offset bytecode_object;               /* co_code, through 3.10 */
        Offset tlbc;                          /* co_tlbc */
        Offset monitoring;                    /* from 3.12 */
        Offset executors;                     /* from 3.13 */
        Offset argument_count;                /* an int */
        Offset keyword_count;                 /* co_kwonlyargcount, an int */
        Offset names;                         /* a tuple: the globals and attributes that it uses */
        Offset local_kinds;                   /* bytes, from 3.11 */
        Offset exception_table;               /* bytes, from 3.11 */
        Offset cell_names;                    /* a tuple, through 3.10 */
        Offset free_names;                    /* likewise */
    } code;

    struct {
        Offset lines, opcodes; /* where _PyCoMonitoringData keeps the opcodes that it covers */
    } monitoring;

    struct {
        Offset frame; /* embedded from 3.11, a pointer before */
        Offset state; /* gi_frame_state, a byte, from 3.11 */
        /* Not offsets but values of `state`, or through 3.10 of `frame.state`. Suspended ones lie
         * between `created` and `running`; 3.9 has `running` alone. */
        int32_t created, running;
        int32_t yielded;        /* suspended with no delegate, from 3.13 */
        int32_t delegate_depth; /* 1 when what it awaits is the top of its value stack */
    } generator;

    struct {
        Offset type;
        Offset body; /* the first field after the header */
        /* Both count backwards from the object. */
        Offset managed_dict;        /* from 3.11 */
        Offset managed_values;      /* on 3.11 */
        Offset exception_arguments; /* a tuple */
    } object;

    struct {
        Offset name, basic_size, flags, base, dict_offset, cached_keys, members;
        Offset item_size, weak_list, dict;
    } type;

    struct {
        Offset length, state;
        Offset ascii_data;
        Offset compact_data; /* where a string that is not compact has a pointer to its data */
        int32_t kind_bit, compact_bit, ascii_bit; /* bit numbers in `state` */
    } string;

    struct {
        Offset size;
        Offset bytes, tuple;    /* the items */
        Offset list;            /* a pointer to them */
        int32_t int_size_shift; /* the bits of an int's `size` that do not count its digits */
        Offset bytearray;       /* a pointer to its items */
    } sequence;

    struct {
        Offset used, mask, table;
    } set;

    struct {
        Offset keys, values;
        /* In the keys. */
        Offset slot_count;             /* through 3.10 */
        Offset log2_index_bytes, kind; /* bytes, from 3.11 */
        Offset entry_count, indices;
        /* In the values. */
        Offset first_value;
        Offset values_valid; /* a byte, from 3.13 */
        Offset used;         /* in the dict: its length */
    } dict;

    struct {
        Offset code, closure, method_self, builtin_self;
    } callable;
} Layout;

/* Fills the layout for the interpreter whose _PyRuntime is at `runtime`. Fails, naming the version,
 * when there is no table for it or its published offsets make no sense. */
bool layout_load(Layout *layout, Memory *memory, Address runtime, uint32_t hexversion,
                 Error *error);
