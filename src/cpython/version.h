/* Python's version numbers. */
#pragma once

#include "target/memory.h"

enum { OLDEST_HEXVERSION = 0x03090000 };

/* 3.14.2, 3.15.0rc1, 3.13.0t */
void version_format(uint32_t hexversion, bool free_threaded, char *text, size_t size_bytes);

/* The hexversion in the first text like sys.version that the bytes hold, or 0. */
uint32_t version_search(const char *bytes, size_t size_bytes);

/* The same in a range of the target. Every CPython writes that text into a static buffer as it
 * starts, which is how those with no Py_Version symbol are known. */
uint32_t version_search_memory(Memory *memory, Address start, Address end);
