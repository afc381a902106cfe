/* The place in the file system where an export ends up. It is written as a draft in the same
 * folder, and takes its name once it is whole. A file's draft has no name where the file system
 * allows that, so that even SIGKILL leaves nothing; other drafts have a hidden one. All of these
 * set errno when they fail. */
#pragma once

#include <stdbool.h>

typedef struct {
    char *path;     /* owned; its last part is no symbolic link */
    char *draft;    /* owned; NULL while there is no draft with a name */
    bool is_folder; /* of files, with no subfolders */
    /* With a default name, where in `path` a number goes if the name is taken. Otherwise 0. */
    int number_at;
} Destination;

/* Where a chain of symbolic links leads, whether or not that exists; the caller frees it. NULL for
 * a link such as /dev/stdout, which stands for an open file rather than for a name. */
char *destination_follow_links(const char *path);

int destination_begin(
    Destination *destination); /* makes the draft; the caller closes the descriptor */
bool destination_commit(Destination *destination, int fd); /* `path` is final afterwards */
void destination_abandon(Destination *destination);        /* removes the draft, if there is one */
