/* The text of the target's source files, for the formats that embed it. */
#pragma once

#include "export/format.h"

/* Replaces the buffer's contents with the file as clean text, with no byte order mark and with
 * every line ending in "\n" alone. */
bool source_text_read(const Export *export, const ProcessInfo *process, const char *file,
                      Buffer *text, bool *may_differ, Error *why_not);

/* Splits such text in place. Line N is at index N - 1. */
typedef VEC(const char *) SourceLines;
void source_text_split(Buffer *text, SourceLines *lines);
