/* What the HTML formats share. A page is a template from pages/, with its style sheets and scripts
 * written into it, and its data as JSON. Only the scripts turn data into elements, and only as
 * text, so no name from the target can become markup. */
#pragma once

#include "export/format.h"
#include "export/tally.h"

/* `name` is that of a file in pages/; `data` is a JSON document. */
void page_write(const char *name, const Buffer *data, FILE *out);

/* Adds an object with the facts for a page's header. */
void page_add_run(Buffer *json, const Export *export, const Tally *tally);

/* The source files of a tally, in the order first met. */
typedef struct {
    StringId path;
    const ProcessInfo *process; /* one that ran it */
} PageFile;

typedef struct {
    VEC(PageFile) list;
    uint32_t *index_of_function; /* NO_INDEX for a function with no file */
} PageFiles;

PageFiles page_files(const Tally *tally); /* it borrows from the tally */
void page_files_done(PageFiles *files);

/* Adds the members "path" and "origin". */
void page_add_file(Buffer *json, const Tally *tally, const PageFile *file);

/* Adds the member "missing": why a file's source cannot be shown. */
void page_add_missing(Buffer *json, const Error *why_not);

/* Adds an object for the frame's opcode and the columns that it spans in the frame's line. */
void page_add_instruction(Buffer *json, const Symbols *symbols, const Frame *frame);
