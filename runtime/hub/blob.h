/* Brings the contents of one file into the cache: locked, resumed, verified, then renamed. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "runtime/hub/cache.h"
#include "runtime/hub/client.h"

bool hub_blob_fetch(const struct hub_request *request, struct hub_client *client,
                    const struct hub_cache *cache, const struct hub_file *file, struct error *err);
