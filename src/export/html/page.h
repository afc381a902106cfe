/* What the HTML formats share. A page is a template from assets/, with its style sheets and scripts
 * written into it, and its data as JSON. Only the scripts turn data into elements, and only as
 * text, so no name from the target can become markup. */
#pragma once

#include "export/format.h"
#include "export/stack_totals.h"

/* `name` is that of a file in assets/; `data` is a JSON document. */
void page_write(const char *name, const Buffer *data, FILE *out);

/* Adds an object with the facts for a page's header. */
void page_add_run(Buffer *json, const Export *export, const StackTotals *totals);

/* The source files of stack totals, in the order first met. */
typedef struct {
    StringId path;
    const ProcessInfo *process; /* one that ran it */
} PageFile;

typedef struct {
    VEC(PageFile) list;
    uint32_t *index_of_function; /* NO_INDEX for a function with no file */
} PageFiles;

PageFiles page_files(const StackTotals *totals,
                     bool with_compiled); /* it borrows from the totals */
void page_files_done(PageFiles *files);

/* A page switches between a view of all frames and one of the user's own, which is worth having
 * only where both the user's code and a library's were sampled. */
enum { VIEW_ALL, VIEW_OWN, VIEW_COUNT };
StackTotals page_read_view(const Export *export, unsigned view);
unsigned page_view_count(const StackTotals *all, const PageFiles *files);

/* Starts a page's data: an object, up to the opening of its member "views". */
void page_begin_views(Buffer *json, const Export *export);

/* Adds the members "path" and "origin". */
void page_add_file(Buffer *json, const StackTotals *totals, const PageFile *file);

/* Reads the file's text. It adds the member "missing", with the reason, if it cannot, and
 * "mayDiffer" if the text is in doubt. */
bool page_read_source(Buffer *json, const Export *export, const StackTotals *totals,
                      const PageFile *file, Buffer *text);

/* Adds an object for the frame's opcode and the columns that it spans in the frame's line. */
void page_add_instruction(Buffer *json, const Symbols *symbols, const Frame *frame);
