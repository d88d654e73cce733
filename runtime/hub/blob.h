/* Brings one file into its snapshot: locked, resumed, verified, then renamed and linked. What the
 * cache has of it already is kept if it is sound. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "runtime/hub/cache.h"
#include "runtime/hub/client.h"

bool hub_blob_fetch(const struct hub_request *request, struct hub_client *client,
                    const struct hub_cache *cache, const struct hub_file *file, struct error *err);
