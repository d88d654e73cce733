#include "runtime/hub/blob.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "runtime/hub/cancel.h"
#include "runtime/hub/checksum.h"

#define LOCK_POLL_SECONDS 0.05

enum {
    SMALL_FILE_BYTES = 64 << 20, /* Quick to hash again, and cheap to keep twice. */
    MAX_DAMAGED_PASSES = 2,      /* The damage may be in what an earlier try left. */
    MAX_PASSES = 16,             /* Where locks do nothing, each newcomer may take ours. */
};

struct fetch {
    const struct hub_request *request;
    struct hub_client *client;
    const struct hub_cache *cache;
    const struct hub_file *file;
    struct hub_blob_paths blob;
    char entry[PATH_MAX]; /* In the snapshot. */
};

static bool verify(const struct fetch *fetch, int descriptor, uint64_t size, bool *intact,
                   struct error *err)
{
    const struct hub_file *file = fetch->file;
    *intact = file->size == 0 || size == file->size;
    return !*intact || !hub_etag_is_checksum(file->etag) ||
           hub_checksum_compare(fetch->request, file->etag, descriptor, size, intact, err);
}

/* Large files are judged by their size, so that a pull with nothing to do stays quick. */
static bool inspect(const struct fetch *fetch, const char *path, bool *sound, struct error *err)
{
    *sound = false;
    SCOPED_DESCRIPTOR descriptor = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        return errno == ENOENT || error_set_errno(err, "cannot read %s", path);
    uint64_t size = (uint64_t)status.st_size;
    *sound = size > SMALL_FILE_BYTES && size == fetch->file->size;
    return *sound || verify(fetch, descriptor, size, sound, err);
}

/* A small file that differs may be one that its user has edited, so it is set aside. */
static void note_replacement(const struct fetch *fetch, const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    struct error ignored;
    char aside[PATH_MAX];
    if (status.st_size > 0 && status.st_size <= SMALL_FILE_BYTES &&
        hub_cache_unique_name(fetch->blob.whole, ".replaced", aside, &ignored) &&
        link(path, aside) == 0)
        log_warning("replacing %s, which differs from the hub's; the old one stays as %s",
                    fetch->file->name, aside);
    else
        log_warning("replacing %s, which differs from the hub's", fetch->file->name);
}

static bool receive(const struct fetch *fetch, struct hub_partial *partial, struct error *err)
{
    for (int pass = 0; pass < MAX_DAMAGED_PASSES; pass++) {
        bool intact = false;
        if (!hub_client_download(fetch->client, fetch->file, partial, err) ||
            !verify(fetch, partial->descriptor, partial->size, &intact, err))
            return false;
        if (intact)
            return hub_partial_publish(partial, err);
        if (!hub_partial_restart(partial, err))
            return false;
    }
    return error_set(err, ERROR_UNAVAILABLE, "the download does not match the hub's checksum");
}

static bool link_blob(const struct fetch *fetch, bool is_new, struct error *err)
{
    const struct hub_file *file = fetch->file;
    if (hub_cache_link(fetch->cache, &file->commit, file->name, file->etag, is_new, err))
        return true;
    /* Without locks or links, another process may have moved the blob there first. */
    struct error ignored;
    bool sound = false;
    return inspect(fetch, fetch->entry, &sound, &ignored) && sound;
}

/* Sets `done` if the cache has the file, or has its contents under another name. */
static bool reuse(const struct fetch *fetch, bool *done, struct error *err)
{
    if (!inspect(fetch, fetch->entry, done, err))
        return false;
    return *done || (inspect(fetch, fetch->blob.whole, done, err) &&
                     (!*done || link_blob(fetch, false, err)));
}

static bool download(const struct fetch *fetch, struct error *err)
{
    if (!hub_etag_is_checksum(fetch->file->etag))
        log_warning("the hub gives no checksum for %s, so only its size is checked",
                    fetch->file->name);
    __attribute__((cleanup(hub_partial_close))) struct hub_partial partial = {
        .whole = fetch->blob.whole,
        .descriptor = -1,
    };
    if (!hub_partial_resume(&partial, err))
        return false;
    for (int pass = 1; !receive(fetch, &partial, err); pass++) {
        bool done = false;
        if (!hub_partial_is_lost(&partial) || pass == MAX_PASSES || !reuse(fetch, &done, err))
            return false;
        if (done)
            return true;
        if (!hub_partial_restart(&partial, err))
            return false;
    }
    return link_blob(fetch, true, err);
}

/* The lock only saves a second download, so a cache that cannot give one still works. */
static bool wait_for_lock(const struct fetch *fetch, int lock, struct error *err)
{
    for (bool announced = false; flock(lock, LOCK_EX | LOCK_NB) != 0; announced = true) {
        if (errno != EWOULDBLOCK && errno != EINTR)
            return true;
        if (!announced)
            log_info("waiting for another process that is downloading %s", fetch->file->name);
        if (!hub_pause(fetch->request, LOCK_POLL_SECONDS, err))
            return false;
    }
    return true;
}

bool hub_blob_fetch(const struct hub_request *request, struct hub_client *client,
                    const struct hub_cache *cache, const struct hub_file *file, struct error *err)
{
    struct fetch fetch = {.request = request, .client = client, .cache = cache, .file = file};
    hub_cache_file_path(cache, &file->commit, file->name, fetch.entry);
    /* Nothing is written for a sound file, so a pull also passes on a read-only cache. */
    bool done = false;
    if (!inspect(&fetch, fetch.entry, &done, err))
        return false;
    if (done)
        return true;

    if (!hub_cache_prepare_blob(cache, file->etag, &fetch.blob, err))
        return false;
    note_replacement(&fetch, fetch.entry);
    SCOPED_DESCRIPTOR lock = open(fetch.blob.lock, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if ((lock >= 0 && !wait_for_lock(&fetch, lock, err)) || !reuse(&fetch, &done, err))
        return false;
    if (done)
        return true;
    note_replacement(&fetch, fetch.blob.whole);
    return download(&fetch, err);
}
