#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void descriptor_close(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

bool file_read(const char *path, size_t max_bytes, struct buffer *contents, struct error *err)
{
    SCOPED_DESCRIPTOR file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return error_set_errno(err, "cannot open %s", path);

    for (size_t total = 0; total <= max_bytes;) {
        char block[65536];
        ssize_t length = read(file, block, sizeof block);
        if (length < 0 && errno == EINTR)
            continue;
        if (length < 0)
            return error_set_errno(err, "cannot read %s", path);
        buffer_append(contents, block, (size_t)length);
        if (length == 0)
            return buffer_check(contents, err);
        total += (size_t)length;
    }
    return error_set(err, ERROR_TOO_LARGE, "%s is larger than %zu bytes", path, max_bytes);
}

bool file_write(const char *path, const struct buffer *contents, struct error *err)
{
    if (!buffer_check(contents, err))
        return false;
    bool is_output = strcmp(path, "-") == 0;
    FILE *file = is_output ? stdout : fopen(path, "we");
    if (!file)
        return error_set_errno(err, "cannot create %s", path);

    bool written = fwrite(buffer_string(contents), 1, contents->length, file) == contents->length;
    if ((is_output ? fflush(file) : fclose(file)) != 0 || !written)
        return error_set_errno(err, "cannot write %s", is_output ? "standard output" : path);
    return true;
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

char *path_join(const char *folder, const char *name, struct error *err)
{
    char *path;
    if (asprintf(&path, "%s/%s", folder, name) < 0) {
        error_out_of_memory(err);
        return NULL;
    }
    return path;
}
