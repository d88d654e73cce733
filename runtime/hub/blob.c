#include "runtime/hub/blob.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "runtime/hub/cancel.h"

#define LOCK_POLL_SECONDS 0.05

enum {
    SHA256_DIGITS = 64,
    SHA1_DIGITS = 40,
    BLOCK_BYTES = 1 << 16,
};

static void hasher_cleanup(EVP_MD_CTX **hasher)
{
    EVP_MD_CTX_free(*hasher);
}

/* A large file's ETag is its SHA-256, and a small file's is its name in Git. */
static bool start_hash(EVP_MD_CTX *hasher, const char *etag, uint64_t size)
{
    if (strlen(etag) == SHA256_DIGITS)
        return EVP_DigestInit_ex(hasher, EVP_sha256(), NULL);
    char header[32];
    int length = snprintf(header, sizeof header, "blob %llu", (unsigned long long)size);
    return EVP_DigestInit_ex(hasher, EVP_sha1(), NULL) &&
           EVP_DigestUpdate(hasher, header, (size_t)length + 1);
}

static bool compare_hash(const struct hub_request *request, const char *etag, int descriptor,
                         uint64_t size, bool *equal, struct error *err)
{
    __attribute__((cleanup(hasher_cleanup))) EVP_MD_CTX *hasher = EVP_MD_CTX_new();
    bool hashed = hasher && start_hash(hasher, etag, size);
    for (uint64_t at = 0; hashed && at < size;) {
        char block[BLOCK_BYTES];
        ssize_t length = pread(descriptor, block, sizeof block, (off_t)at);
        if (length <= 0)
            return error_set_errno(err, "cannot read the download back");
        if (!hub_may_continue(request, err))
            return false;
        hashed = EVP_DigestUpdate(hasher, block, (size_t)length);
        at += (uint64_t)length;
    }

    uint8_t hash[EVP_MAX_MD_SIZE];
    unsigned length = 0;
    char digits[2 * EVP_MAX_MD_SIZE + 1];
    if (!hashed || !EVP_DigestFinal_ex(hasher, hash, &length) ||
        !OPENSSL_buf2hexstr_ex(digits, sizeof digits, NULL, hash, length, '\0'))
        return error_set(err, ERROR_SYSTEM, "libcrypto cannot hash the download");
    *equal = strcasecmp(digits, etag) == 0;
    return true;
}

static bool verify(const struct hub_request *request, const struct hub_file *file, int descriptor,
                   bool *intact, struct error *err)
{
    off_t size = lseek(descriptor, 0, SEEK_END);
    if (size < 0)
        return error_set_errno(err, "cannot seek in the cache");
    if (hub_is_hexadecimal(file->etag, SHA256_DIGITS) ||
        hub_is_hexadecimal(file->etag, SHA1_DIGITS))
        return compare_hash(request, file->etag, descriptor, (uint64_t)size, intact, err);

    log_warning("the hub gives no checksum for %s, so only its size is checked", file->name);
    *intact = file->size == 0 || (uint64_t)size == file->size;
    return true;
}

static bool publish(int partial, const struct hub_blob_paths *paths, struct error *err)
{
    if (fsync(partial) != 0 || rename(paths->partial, paths->whole) != 0)
        return error_set_errno(err, "cannot write %s", paths->whole);
    return true;
}

static bool download(const struct hub_request *request, struct hub_client *client,
                     const struct hub_file *file, const struct hub_blob_paths *paths,
                     struct error *err)
{
    SCOPED_DESCRIPTOR partial = open(paths->partial, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (partial < 0)
        return error_set_errno(err, "cannot write %s", paths->partial);

    /* The second pass starts afresh, in case the damage is in what an earlier try left. */
    for (int pass = 0; pass < 2; pass++) {
        bool intact = false;
        if (!hub_client_download(client, file, partial, err) ||
            !verify(request, file, partial, &intact, err))
            return false;
        if (intact)
            return publish(partial, paths, err);
        if (ftruncate(partial, 0) != 0)
            return error_set_errno(err, "cannot write %s", paths->partial);
    }
    return error_set(err, ERROR_UNAVAILABLE, "the download does not match the hub's checksum");
}

static bool wait_for_lock(const struct hub_request *request, const struct hub_file *file, int lock,
                          struct error *err)
{
    for (bool announced = false; flock(lock, LOCK_EX | LOCK_NB) != 0; announced = true) {
        if (errno != EWOULDBLOCK && errno != EINTR)
            return error_set_errno(err, "cannot lock the cache");
        if (!announced)
            log_info("waiting for another process that is downloading %s", file->name);
        if (!hub_pause(request, LOCK_POLL_SECONDS, err))
            return false;
    }
    return true;
}

bool hub_blob_fetch(const struct hub_request *request, struct hub_client *client,
                    const struct hub_cache *cache, const struct hub_file *file, struct error *err)
{
    struct hub_blob_paths paths;
    if (!hub_cache_prepare_blob(cache, file->etag, &paths, err))
        return false;
    SCOPED_DESCRIPTOR lock = open(paths.lock, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (lock < 0)
        return error_set_errno(err, "cannot open %s", paths.lock);
    if (!wait_for_lock(request, file, lock, err))
        return false;
    return file_exists(paths.whole) || download(request, client, file, &paths, err);
}
