/* Files as a process sees them. No path and no symbolic link leads outside its root. */
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include "target/process.h"

/* A descriptor for the process's root, which outlives the process; -1 on failure. */
int root_open(const Process *process);

/* Opens a regular file for reading. Anything else is never opened, and fails with EINVAL. */
int root_open_file(int root_fd, const char *path, struct stat *file);

DIR *root_open_folder(int root_fd, const char *path); /* NULL on failure */

/* /proc shows a chrooted process's paths from our root. This is the part that it would use. */
const char *root_own_path(const Process *process, const char *shown_path);
