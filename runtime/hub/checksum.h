/* Compares a file's contents with the hash that the hub gives as its ETag. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "runtime/hub/hub.h"

bool hub_etag_is_checksum(const char *etag); /* A mirror's may be anything. */
bool hub_checksum_compare(const struct hub_request *request, const char *etag, int descriptor,
                          uint64_t size, bool *equal, struct error *err);
