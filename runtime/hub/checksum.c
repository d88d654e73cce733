#include "runtime/hub/checksum.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/hub/cancel.h"
#include "runtime/hub/names.h"

enum {
    SHA256_DIGITS = 64,
    SHA1_DIGITS = 40,
    BLOCK_BYTES = 1 << 16,
};

bool hub_etag_is_checksum(const char *etag)
{
    return hub_is_hexadecimal(etag, SHA256_DIGITS) || hub_is_hexadecimal(etag, SHA1_DIGITS);
}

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

bool hub_checksum_compare(const struct hub_request *request, const char *etag, int descriptor,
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
