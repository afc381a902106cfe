/* The protocol buffer wire format, as much of it as Perfetto and pprof need. */
#pragma once

#include "base/buffer.h"

void proto_add_number(Buffer *out, uint32_t field, uint64_t value);
void proto_add_bytes(Buffer *out, uint32_t field, const void *bytes, size_t size_bytes);
void proto_add_text(Buffer *out, uint32_t field, const char *clean_text);

/* A nested message or a packed list: all that is added between the two calls. They nest. */
size_t proto_begin(Buffer *out, uint32_t field);
void proto_end(Buffer *out, size_t begun);
