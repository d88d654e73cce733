/* This host's copies of the adapters that its own --lora-modules names. */
#pragma once

#include "base/digest.h"
#include "config/config.h"
#include "runtime/hub/hub.h"

struct own_adapter {
    char *folder; /* NULL until it has been found. */
    struct digest digest;
};

/* Starts as {0}. */
struct own_adapters {
    struct own_adapter *items; /* One for each of --lora-modules. */
    size_t count;
};

/* Looks for those that it lacks, and downloads in the manner of `fetching`. One that cannot be had
 * is only a warning, since host 0's path may still lead to it. */
bool own_adapters_gather(struct own_adapters *adapters, const struct config *config,
                         struct hub_request fetching, struct error *err);
void own_adapters_release(struct own_adapters *adapters);

/* The folder whose files have this digest, or NULL. */
const char *own_adapters_find(const struct own_adapters *adapters, const struct digest *digest);
