/* The admin routes that change something, as vLLM and prime-rl spell them. */
#pragma once

#include "server/calls/call.h"

/* queries.c: those that have at most a query. */
void admin_pause(struct call *call);
void admin_resume(struct call *call);
void admin_sleep(struct call *call);
void admin_wake_up(struct call *call);
void admin_reset_prefix_cache(struct call *call);

/* bodies.c: those with a body, which a helper thread reads. */
void admin_abort_requests(struct call *call);
void admin_update_weights(struct call *call);
void admin_collective_rpc(struct call *call);

/* adapters.c */
void admin_load_adapter(struct call *call);
void admin_load_adapter_in_place(struct call *call);
void admin_unload_adapter(struct call *call);
