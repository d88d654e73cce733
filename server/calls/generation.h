/* Carries a call through the engine: read on a helper thread, submitted, then answered from the
 * engine's events. */
#pragma once

#include "server/calls/call.h"
#include "server/metrics/adapter_use.h"

void generation_start(struct call *call);
/* A call's prompts are submitted over several turns. This submits the rest of those that have
 * begun, so that a command given next finds each call wholly before or wholly after it. */
void generation_complete_submissions(struct service *service);
/* With a 503. A reply that only remains to be sent goes on. */
void generation_refuse_uncomputed(struct service *service, const char *message);
/* Ends those whose id is a key of `ids`, or all if that is NULL, and returns how many they are. */
size_t generation_abort(struct service *service, const json_t *ids);
void generation_note_adapters(const struct service *service, struct adapter_use *use);
void generation_take_event(const struct event *event);
/* For the end, when the engine is gone and will send no more events. */
void generation_forget_all(struct service *service);
