#include "runtime/model/weights/content_hash.h"

#include <xxhash.h>

void content_hash_add(struct content_hash *hash, struct content_place place, const void *bytes,
                      size_t length)
{
    uint64_t seed = (uint64_t)place.kind << 56 | (uint64_t)place.module << 32 | place.first_row;
    XXH128_hash_t piece = XXH3_128bits_withSeed(bytes, length, seed);
    content_hash_merge(hash, (struct content_hash){{piece.low64, piece.high64}});
}

void content_hash_merge(struct content_hash *hash, struct content_hash other)
{
    hash->halves[0] += other.halves[0];
    hash->halves[1] += other.halves[1];
}
