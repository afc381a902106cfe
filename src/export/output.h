/* Where an export goes. A file appears under its name only once it is whole. */
#pragma once

#include "export/format.h"

typedef struct Output Output;

/* Call it before sampling, so that an unwritable path is reported first. `path` is NULL for the
 * default, which never overwrites; "-" for standard output; a folder, to take the default name
 * there; or a file, which is gzipped when it ends in .gz. A pipe or a device is written in place,
 * and a symbolic link is followed. For a format that is a folder, `path` is that folder, and its
 * other files are left alone. */
Output *output_open(const Format *format, const char *path, int32_t pid, Error *error);

/* Writes the export and gives it its name. A closed pipe is no failure. */
bool export_run(Output *output, Export *export, Error *error);

/* For a recording that is written as it goes: the file takes its name now, and what is written to
 * the descriptor stays whatever happens next. The Output still owns the descriptor. */
int output_stream(Output *output, Error *error);

const char *output_path(const Output *output); /* final after export_run(); "-" for stdout */
void output_close(Output *output);             /* removes what is unfinished; accepts NULL */
