/* Numbers, str and bytes as Python's repr() spells them. The text is clean and printable. These
 * read through an Objects, and fail as it does. */
#pragma once

#include "cpython/objects.h"

/* One of more than `limit` digits gives its first digits and their number, and a vast one its
 * number of bits. */
void literal_add_int(Objects *objects, Address integer, size_t limit, Buffer *out);
void literal_add_float(Objects *objects, Address number, Buffer *out);

/* A str, bytes or bytearray. One of more than `limit` characters gives its start and "(len=N)".
 * With `masks`, credentials in URLs and the like are masked first. */
void literal_add_text(Objects *objects, Address text, size_t limit, bool masks, Buffer *out);

/* Whether it is a str or bytes that passes the test, which is one of base/secrets.h. */
bool literal_names_secret(Objects *objects, Address object,
                          bool (*is_secret_name)(const char *, size_t));
