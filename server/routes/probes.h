/* The routes that tell how the server is doing. */
#pragma once

#include "server/calls/call.h"

void probe_health(struct call *call);
void probe_live(struct call *call);
void probe_version(struct call *call);
void probe_metrics(struct call *call);
