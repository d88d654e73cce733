/* Turns a MODEL argument into a folder, downloading from the Hugging Face hub when it must. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct hub_progress {
    const char *file;
    uint64_t received_bytes; /* Includes what an earlier try left. */
    uint64_t total_bytes;    /* 0 if the hub did not say. */
    bool finished;
};

struct hub_request {
    const char *model;    /* A folder, or a name on the hub. */
    const char *revision; /* A branch, tag or commit. NULL is "main". */
    bool without_weights; /* Only the configuration and the tokenizer. */
    bool refresh;         /* Asks the hub where the revision points, even if it is cached. */

    /* Both may be NULL, and run on the caller's thread. */
    void (*on_progress)(void *context, const struct hub_progress *progress);
    bool (*is_cancelled)(void *context); /* Polled at least once a second. */
    void *context;
};

/* Blocks until the files are there, and returns their folder, which the caller frees. A folder or
 * a wholly cached model needs no network. Progress is also shown on standard error: a bar on a
 * terminal, a few log lines elsewhere. Cancelling fails with ERROR_UNAVAILABLE; after any failure
 * the next call resumes. Any thread may call it, and other processes may share the cache.
 *
 * Reads HF_HOME, HF_HUB_CACHE, HF_TOKEN, HF_TOKEN_PATH, HF_ENDPOINT, HF_HUB_OFFLINE, SSL_CERT_FILE,
 * CURL_CA_BUNDLE and the proxy variables. */
char *hub_resolve(const struct hub_request *request, struct error *err);
