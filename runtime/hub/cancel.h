/* Notices that the caller has cancelled a request. Both fail as soon as it has. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "runtime/hub/hub.h"

bool hub_may_continue(const struct hub_request *request, struct error *err);
bool hub_pause(const struct hub_request *request, double seconds, struct error *err);
