/* A quick hash of bytes for tables in memory. Not for secrets, and not stable across builds. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/rng.h"

/* Where clients choose the keys, a secret seed keeps them from choosing collisions. */
static inline uint64_t hash_bytes_seeded(const void *bytes, size_t length, uint64_t seed)
{
    const uint8_t *at = bytes;
    uint64_t hash = seed ^ length;
    uint64_t word;
    for (; length >= sizeof word; at += sizeof word, length -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = rng_mix(hash) ^ word;
    }
    for (word = 0; length > 0; length--)
        word = word << 8 | *at++;
    return rng_mix(rng_mix(hash) ^ word);
}

static inline uint64_t hash_bytes(const void *bytes, size_t length)
{
    return hash_bytes_seeded(bytes, length, 0);
}
