#include "base/digest.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>

bool digest_compute(const void *bytes, size_t length, struct digest *digest, struct error *err)
{
    if (!EVP_Digest(bytes, length, digest->bytes, NULL, EVP_sha256(), NULL))
        return error_set(err, ERROR_SYSTEM, "libcrypto could not compute SHA-256");
    return true;
}

bool digest_of_buffer(const struct buffer *message, struct digest *digest, struct error *err)
{
    return buffer_check(message, err) &&
           digest_compute(message->data, message->length, digest, err);
}

void digest_append_field(struct buffer *message, const void *bytes, size_t length)
{
    uint64_t prefix = length;
    buffer_append(message, &prefix, sizeof prefix);
    buffer_append(message, bytes, length);
}

bool digest_equal(const struct digest *a, const struct digest *b)
{
    return CRYPTO_memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}
