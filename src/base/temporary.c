#include "base/temporary.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/alloc.h"

const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

int temporary_create(char **path)
{
    *path = alloc_format("%s/tachyon-top-XXXXXX", temporary_folder());
    return mkostemp(*path, O_CLOEXEC);
}
