/* Answers a call from a helper thread, without the engine. */
#pragma once

#include "server/api/lookups.h"
#include "server/calls/call.h"

void lookup_job_start(struct call *call, lookup_function *answer, const char *rest_of_path);
