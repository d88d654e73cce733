/* The routes that tell how the server is doing. */
#pragma once

#include "server/calls/call.h"

void status_health(struct call *call);
void status_live(struct call *call);
void status_version(struct call *call);
void status_metrics(struct call *call);
