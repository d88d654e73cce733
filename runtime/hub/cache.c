#include "runtime/hub/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "runtime/hub/settings.h"

enum {
    /* Leaves room for the longest names below it, so that no path is ever cut short. */
    MAX_ROOT_LENGTH = PATH_MAX - 5 * HUB_MAX_NAME_LENGTH,
    COPY_BYTES = 1 << 30,
};

__attribute__((format(printf, 2, 3))) static void format_path(char path[PATH_MAX],
                                                              const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(path, PATH_MAX, format, arguments);
    va_end(arguments);
}

bool hub_cache_locate(struct hub_cache *cache, const char *repository, struct error *err)
{
    SCOPED_BUFFER root = {0};
    if (!hub_setting_cache_folder(&root, err))
        return false;
    if (root.length > MAX_ROOT_LENGTH)
        return error_set(err, ERROR_INVALID, "the path of the Hugging Face cache is too long");

    char name[PATH_MAX];
    const char *slash = strchr(repository, '/');
    if (slash)
        format_path(name, "models--%.*s--%s", (int)(slash - repository), repository, slash + 1);
    else
        format_path(name, "models--%s", repository);
    format_path(cache->folder, "%s/%s", root.data, name);
    format_path(cache->lock_folder, "%s/.locks/%s", root.data, name);
    return true;
}

struct hub_commit hub_cache_commit(const struct hub_cache *cache, const char *revision)
{
    struct hub_commit commit = {0};
    SCOPED_BUFFER contents = {0};
    if (!hub_is_commit(revision)) {
        char path[PATH_MAX];
        struct error ignored;
        format_path(path, "%s/refs/%s", cache->folder, revision);
        if (!file_read(path, HUB_MAX_NAME_LENGTH, &contents, &ignored))
            return commit;
        buffer_truncate(&contents, strcspn(buffer_string(&contents), "\r\n"));
        revision = buffer_string(&contents);
    }
    if (hub_is_commit(revision))
        memcpy(commit.digits, revision, HUB_COMMIT_DIGITS);
    return commit;
}

void hub_cache_snapshot_path(const struct hub_cache *cache, const struct hub_commit *commit,
                             char path[PATH_MAX])
{
    format_path(path, "%s/snapshots/%s", cache->folder, commit->digits);
}

static void entry_path(const struct hub_cache *cache, const char *kind,
                       const struct hub_commit *commit, const char *file, char path[PATH_MAX])
{
    format_path(path, "%s/%s/%s/%s", cache->folder, kind, commit->digits, file);
}

void hub_cache_file_path(const struct hub_cache *cache, const struct hub_commit *commit,
                         const char *file, char path[PATH_MAX])
{
    entry_path(cache, "snapshots", commit, file, path);
}

enum hub_presence hub_cache_presence(const struct hub_cache *cache, const struct hub_commit *commit,
                                     const char *file)
{
    if (!commit->digits[0])
        return HUB_FILE_UNKNOWN;
    char path[PATH_MAX];
    entry_path(cache, "snapshots", commit, file, path);
    if (file_exists(path))
        return HUB_FILE_PRESENT;
    entry_path(cache, ".no_exist", commit, file, path);
    return file_exists(path) ? HUB_FILE_ABSENT : HUB_FILE_UNKNOWN;
}

static bool make_parent_folders(char *path, struct error *err)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (!file_exists(path) && mkdir(path, 0777) != 0 && errno != EEXIST)
            return error_set_errno(err, "cannot make the cache folder %s", path);
        *slash = '/';
    }
    return true;
}

bool hub_cache_prepare_blob(const struct hub_cache *cache, const char *etag,
                            struct hub_blob_paths *paths, struct error *err)
{
    format_path(paths->whole, "%s/blobs/%s", cache->folder, etag);
    format_path(paths->lock, "%s/%s.lock", cache->lock_folder, etag);
    return make_parent_folders(paths->whole, err) && make_parent_folders(paths->lock, err);
}

/* Random, since containers that share a cache may all be process 1. */
bool hub_cache_unique_name(const char *path, const char *ending, char name[PATH_MAX],
                           struct error *err)
{
    unsigned long long number;
    if (getrandom(&number, sizeof number, 0) != sizeof number)
        return error_set_errno(err, "cannot draw a random name");
    format_path(name, "%s.%016llx%s", path, number, ending);
    return true;
}

static bool name_draft(char *path, char draft[PATH_MAX], struct error *err)
{
    return hub_cache_unique_name(path, ".tmp", draft, err) && make_parent_folders(path, err);
}

/* Puts a draft in its place, or removes one that could not be written. */
static bool publish_draft(const char *draft, bool written, const char *path, struct error *err)
{
    if (written && rename(draft, path) == 0)
        return true;
    error_write_errno(err, "cannot write %s", path);
    unlink(draft);
    return false;
}

static bool write_entry(char *path, const char *text, struct error *err)
{
    char draft[PATH_MAX];
    if (!name_draft(path, draft, err))
        return false;
    SCOPED_DESCRIPTOR file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return publish_draft(draft, file >= 0 && dprintf(file, "%s", text) >= 0, path, err);
}

/* Leaves errno set if it fails. */
static bool copy_file(const char *from, const char *to)
{
    SCOPED_DESCRIPTOR source = open(from, O_RDONLY | O_CLOEXEC);
    if (source < 0)
        return false;
    SCOPED_DESCRIPTOR copy = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    ssize_t copied = copy < 0 ? -1 : 1;
    while (copied > 0)
        copied = sendfile(copy, source, NULL, COPY_BYTES);
    return copied == 0 && fsync(copy) == 0;
}

bool hub_cache_link(const struct hub_cache *cache, const struct hub_commit *commit,
                    const char *file, const char *etag, bool is_new, struct error *err)
{
    SCOPED_BUFFER target = {0};
    for (const char *slash = strchr(file, '/'); slash; slash = strchr(slash + 1, '/'))
        buffer_append_string(&target, "../");
    buffer_printf(&target, "../../blobs/%s", etag);

    char path[PATH_MAX];
    char draft[PATH_MAX];
    entry_path(cache, "snapshots", commit, file, path);
    if (!buffer_check(&target, err) || !name_draft(path, draft, err))
        return false;

    char blob[PATH_MAX];
    format_path(blob, "%s/blobs/%s", cache->folder, etag);
    bool written = !hub_setting_avoids_links() && symlink(target.data, draft) == 0;
    if (!written)
        written = is_new ? rename(blob, draft) == 0 : copy_file(blob, draft);
    if (!publish_draft(draft, written, path, err))
        return false;

    /* huggingface_hub believes a wrong mark even when the file is there. */
    entry_path(cache, ".no_exist", commit, file, path);
    unlink(path);
    return true;
}

bool hub_cache_mark_absent(const struct hub_cache *cache, const struct hub_commit *commit,
                           const char *file, struct error *err)
{
    char path[PATH_MAX];
    entry_path(cache, ".no_exist", commit, file, path);
    return write_entry(path, "", err);
}

bool hub_cache_set_commit(const struct hub_cache *cache, const char *revision,
                          const struct hub_commit *commit, struct error *err)
{
    if (strcmp(hub_cache_commit(cache, revision).digits, commit->digits) == 0)
        return true;
    char path[PATH_MAX];
    format_path(path, "%s/refs/%s", cache->folder, revision);
    return write_entry(path, commit->digits, err);
}
