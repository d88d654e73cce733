#include "runtime/hub/partial.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/file.h"
#include "runtime/hub/cache.h"

#define ENDING ".incomplete"

/* A walk over the tries at one blob. */
struct tries {
    DIR *folder; /* NULL if it cannot be listed. */
    const char *etag;
    const char *name;
};

static struct tries tries_open(const char *whole)
{
    const char *slash = strrchr(whole, '/');
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%.*s", (int)(slash - whole), whole);
    return (struct tries){.folder = opendir(folder), .etag = slash + 1};
}

static void tries_close(struct tries *tries)
{
    if (tries->folder)
        closedir(tries->folder);
}

/* Version 1 of the cache has no random part. huggingface_hub's has 8 digits, and is left alone. */
static bool tries_next(struct tries *tries)
{
    size_t length = strlen(tries->etag);
    for (const struct dirent *entry; tries->folder && (entry = readdir(tries->folder));) {
        tries->name = entry->d_name;
        if (strncmp(tries->name, tries->etag, length) == 0 &&
            (strcmp(tries->name + length, ENDING) == 0 ||
             fnmatch(".????????????????" ENDING, tries->name + length, 0) == 0))
            return true;
    }
    return false;
}

static bool take_longest_try(const struct hub_partial *partial)
{
    __attribute__((cleanup(tries_close))) struct tries tries = tries_open(partial->whole);
    char longest[NAME_MAX + 1];
    off_t size = 0;
    while (tries_next(&tries)) {
        struct stat status;
        if (fstatat(dirfd(tries.folder), tries.name, &status, 0) == 0 && status.st_size > size) {
            size = status.st_size;
            (void)snprintf(longest, sizeof longest, "%s", tries.name);
        }
    }
    return size > 0 && renameat(dirfd(tries.folder), longest, AT_FDCWD, partial->path) == 0;
}

bool hub_partial_resume(struct hub_partial *partial, struct error *err)
{
    if (!hub_cache_unique_name(partial->whole, ENDING, partial->path, err))
        return false;
    if (take_longest_try(partial))
        partial->descriptor = open(partial->path, O_RDWR | O_CLOEXEC);
    struct stat status;
    if (partial->descriptor < 0 || fstat(partial->descriptor, &status) != 0)
        return hub_partial_restart(partial, err);
    partial->size = (uint64_t)status.st_size;
    return true;
}

bool hub_partial_restart(struct hub_partial *partial, struct error *err)
{
    descriptor_close(&partial->descriptor);
    unlink(partial->path);
    partial->size = 0;
    if (!hub_cache_unique_name(partial->whole, ENDING, partial->path, err))
        return false;
    partial->descriptor = open(partial->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return partial->descriptor >= 0 || error_set_errno(err, "cannot write %s", partial->path);
}

bool hub_partial_is_lost(const struct hub_partial *partial)
{
    return partial->descriptor >= 0 && !file_exists(partial->path);
}

bool hub_partial_append(struct hub_partial *partial, const char *bytes, size_t length,
                        struct error *err)
{
    if (hub_partial_is_lost(partial))
        return error_set(err, ERROR_UNAVAILABLE, "another process took the download away");
    for (const char *end = bytes + length; bytes < end;) {
        ssize_t written =
            pwrite(partial->descriptor, bytes, (size_t)(end - bytes), (off_t)partial->size);
        if (written < 0 && errno != EINTR)
            return error_set_errno(err, "cannot write to the cache");
        bytes += MAX(written, 0);
        partial->size += (uint64_t)MAX(written, 0);
    }
    return true;
}

bool hub_partial_publish(struct hub_partial *partial, struct error *err)
{
    if (fsync(partial->descriptor) != 0 || rename(partial->path, partial->whole) != 0)
        return error_set_errno(err, "cannot write %s", partial->whole);
    __attribute__((cleanup(tries_close))) struct tries tries = tries_open(partial->whole);
    while (tries_next(&tries))
        unlinkat(dirfd(tries.folder), tries.name, 0);
    return true;
}

void hub_partial_close(struct hub_partial *partial)
{
    descriptor_close(&partial->descriptor);
    if (partial->size == 0)
        unlink(partial->path);
}
