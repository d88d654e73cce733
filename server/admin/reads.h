/* The admin routes that change nothing. */
#pragma once

#include "server/calls/call.h"

void admin_is_paused(struct call *call);
void admin_is_sleeping(struct call *call);
void admin_weight_info(struct call *call);
void admin_get_world_size(struct call *call);
void admin_server_info(struct call *call);
