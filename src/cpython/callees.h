/* The C function that a frame is calling, where its value stack proves it: "re.Pattern.match". */
#pragma once

#include "base/map.h"
#include "cpython/code.h"
#include "cpython/objects.h"

typedef struct MAP_KEY {
    Address definition; /* a PyMethodDef or a name, which last as long as their library */
    Address owner;      /* a type or a module's name; or 0 */
} CalleeKey;

/* One serves one thread. */
typedef struct {
    Objects objects;
    MAP(Address, uint8_t) kinds; /* of the callables of each type */
    MAP(CalleeKey, StringId) names;
    Buffer text;
} CalleeReader;

CalleeReader *callee_reader_new(const Layout *layout);
void callee_reader_free(CalleeReader *reader);
void callee_reader_forget_ids(CalleeReader *reader);

/* 0 unless the frame is in a call of something that is written in C. */
StringId callee_read(CalleeReader *reader, Memory *memory, Symbols *symbols, const RawFrame *raw,
                     const LiveFrame *frame);
