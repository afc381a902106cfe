/* Where temporary files go. */
#pragma once

const char *temporary_folder(void); /* $TMPDIR, or /tmp */

/* Makes a private file there. Sets `*path`, which the caller frees, also when it returns -1. */
int temporary_create(char **path);
