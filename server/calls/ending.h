/* The last of a generation's work: writing the end of its reply, which for a plain one is all of
 * it, and freeing it. A large reply has that done on a helper thread. */
#pragma once

#include "server/api/reply/reply.h"
#include "server/calls/call.h"

/* Takes the request and the reply, which may be NULL, and then ends the call's task. */
void ending_start(struct call *call, struct generation_request *request, struct reply *reply);
