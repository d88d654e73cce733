/* One repository in the cache that we share with huggingface_hub:
 *
 *   models--ORG--NAME/blobs/ETAG                 contents; partial.h names them as they arrive
 *                     snapshots/COMMIT/FILE      a relative link to a blob, or the contents
 *                     refs/REVISION              a commit
 *                     .no_exist/COMMIT/FILE      marks a file that the commit lacks
 *   .locks/models--ORG--NAME/ETAG.lock           held with flock by whoever writes the blob
 *
 * Every entry appears whole or not at all. Callers check each name with names.h first. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"
#include "runtime/hub/names.h"

struct hub_cache {
    char folder[PATH_MAX];
    char lock_folder[PATH_MAX];
};

struct hub_commit {
    char digits[HUB_COMMIT_DIGITS + 1]; /* Empty while unknown. */
};

enum hub_presence {
    HUB_FILE_UNKNOWN,
    HUB_FILE_PRESENT,
    HUB_FILE_ABSENT,
};

struct hub_blob_paths {
    char whole[PATH_MAX];
    char lock[PATH_MAX];
};

/* These only read. */
bool hub_cache_locate(struct hub_cache *cache, const char *repository, struct error *err);
struct hub_commit hub_cache_commit(const struct hub_cache *cache, const char *revision);
void hub_cache_snapshot_path(const struct hub_cache *cache, const struct hub_commit *commit,
                             char path[PATH_MAX]);
void hub_cache_file_path(const struct hub_cache *cache, const struct hub_commit *commit,
                         const char *file, char path[PATH_MAX]);
enum hub_presence hub_cache_presence(const struct hub_cache *cache, const struct hub_commit *commit,
                                     const char *file);

/* These make the folders that they need. */
bool hub_cache_prepare_blob(const struct hub_cache *cache, const char *etag,
                            struct hub_blob_paths *paths, struct error *err);
/* Where links cannot be made, a blob that `is_new` is moved. Any other is copied, since another
 * snapshot may link to it. */
bool hub_cache_link(const struct hub_cache *cache, const struct hub_commit *commit,
                    const char *file, const char *etag, bool is_new, struct error *err);
/* A name beside `path` that no other process will choose. */
bool hub_cache_unique_name(const char *path, const char *ending, char name[PATH_MAX],
                           struct error *err);
bool hub_cache_mark_absent(const struct hub_cache *cache, const struct hub_commit *commit,
                           const char *file, struct error *err);
bool hub_cache_set_commit(const struct hub_cache *cache, const char *revision,
                          const struct hub_commit *commit, struct error *err);
