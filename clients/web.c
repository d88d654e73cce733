#include "clients/web.h"

#include <string.h>

const struct web_file *web_file_find(const char *path)
{
    for (const struct web_file *file = web_files; file->path; file++) {
        if (strcmp(path, file->path) == 0)
            return file;
    }
    return NULL;
}
