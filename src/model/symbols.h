/* Strings, modules, functions, frames, stacks and waits, interned by content.
 *
 * A table only grows, and is shared by count; store/epochs.h replaces a full one. Any thread may
 * read or intern; only a first sight takes a lock. Ids are dense, a stack's parent has a lower id
 * than the stack, and id 0 is "none" in every table. Pointers that the getters return hold as long
 * as the table. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/vec.h"
#include "model/wait.h"

typedef uint32_t StringId; /* 0 is "" */
typedef uint32_t ModuleId;
typedef uint32_t FunctionId;
typedef uint32_t FrameId;
typedef uint32_t StackId; /* 0 is the empty stack: a thread with no Python frame */

/* Consumers tell frames apart by kind, never by name. Recordings store these numbers. */
typedef enum {
    FRAME_PYTHON,
    FRAME_GC,         /* <GC> */
    FRAME_NATIVE,     /* <native>, for C code that was not unwound */
    FRAME_TASK,       /* named after the task; made by a lens, never stored */
    FRAME_UNREADABLE, /* <unreadable frame> */
    FRAME_OMITTED,    /* <N frames omitted>, in the middle of a stack over the limit */
    FRAME_TABLE_FULL, /* <symbol table full>, in place of what did not fit */
    FRAME_COMPILED,   /* a function of C, C++, Rust or the like, in a module */
    FRAME_LIBRARY,    /* <in psycopg execute>, for library frames; made by a lens, never stored */
    FRAME_KIND_COUNT
} FrameKind;

/* An executable or a shared library. */
typedef struct {
    StringId path;
    StringId build_id;   /* in hex; 0 when it has none */
    uint64_t size_bytes; /* of its image in memory */
} Module;

typedef struct {
    StringId name; /* qualified where the interpreter knows it */
    StringId file; /* as the code object or the debug data has it; 0 for a marker */
    int32_t first_line;
    FrameKind kind;
    ModuleId module; /* FRAME_COMPILED only */
} Function;

enum { NO_LINE = 0, NO_COLUMN = -1 };

typedef struct {
    FunctionId function;
    int32_t line;
    /* The instruction, where it is known (--opcodes, Tachyon's recordings). Columns are byte
     * offsets. Otherwise: end_line equals line, both columns are NO_COLUMN, opcode is 0. */
    int32_t end_line, column, end_column;
    StringId opcode; /* its name, such as BINARY_OP_ADD_INT */
    uint32_t offset; /* FRAME_COMPILED only: the address as its module's file has it */
    StringId callee; /* in a leaf: the C function that it is calling, where that is proved */
} Frame;

typedef struct {
    StackId parent;
    FrameId frame;
    uint32_t depth; /* frames in this stack, this one included */
} Stack;

typedef struct Symbols Symbols;
typedef VEC(FrameId) FrameList;

#define SYMBOLS_LARGEST_BYTES ((size_t)2 << 30)

/* Once the tables hold `budget_bytes`, a new string, function or frame gets the id of the
 * FRAME_TABLE_FULL marker, and a new stack ends in that marker. */
Symbols *symbols_new(size_t budget_bytes);
/* One that is laid out for `expected_bytes`, and is only slower beyond them. */
Symbols *symbols_new_roomy(size_t expected_bytes);
Symbols *symbols_retain(Symbols *symbols); /* both accept NULL */
void symbols_free(Symbols *symbols);       /* gives up one reference */
size_t symbols_size_bytes(const Symbols *symbols);
size_t symbols_expected_bytes(const Symbols *symbols);

StringId symbols_intern_string(Symbols *symbols, const char *clean_text);
ModuleId symbols_intern_module(Symbols *symbols, Module module); /* 0 if it does not fit */
WaitId symbols_intern_wait(Symbols *symbols, Wait wait);         /* likewise */
FunctionId symbols_intern_function(Symbols *symbols, Function function);
FrameId symbols_intern_frame(Symbols *symbols, Frame frame);
FrameId symbols_intern_line(Symbols *symbols, FunctionId function, int32_t line);
StackId symbols_intern_stack(Symbols *symbols, StackId parent, FrameId frame);

/* A synthetic frame. `name` is NULL for the kinds that have a fixed one. */
FrameId symbols_intern_marker(Symbols *symbols, FrameKind kind, const char *name);

/* <N frames omitted>. Each N makes new stacks of all the frames above it, so after a few different
 * ones it is <over N frames omitted>, with a power of ten. */
FrameId symbols_intern_omitted(Symbols *symbols, size_t count);

const char *symbols_string(const Symbols *symbols, StringId id);
const Module *symbols_module(const Symbols *symbols, ModuleId id);
const Wait *symbols_wait(const Symbols *symbols, WaitId id);
const Function *symbols_function(const Symbols *symbols, FunctionId id);
const Frame *symbols_frame(const Symbols *symbols, FrameId id);
const Stack *symbols_stack(const Symbols *symbols, StackId id);

const Function *symbols_function_of(const Symbols *symbols, FrameId frame);
const char *symbols_module_path(const Symbols *symbols, const Function *function); /* or "" */
FrameKind symbols_leaf_kind(const Symbols *symbols, StackId stack);

/* Replaces the list's contents with the stack's frames, root first. */
void symbols_unwind(const Symbols *symbols, StackId stack, FrameList *frames);

/* One more than the highest id so far. */
uint32_t symbols_string_count(const Symbols *symbols);
uint32_t symbols_module_count(const Symbols *symbols);
uint32_t symbols_wait_count(const Symbols *symbols);
uint32_t symbols_function_count(const Symbols *symbols);
uint32_t symbols_frame_count(const Symbols *symbols);
uint32_t symbols_stack_count(const Symbols *symbols);
