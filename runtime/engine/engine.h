/* The continuous batcher: requests in, events out. Each replica has a thread, which starts its
 * workers, schedules steps, turns tokens into text, finds stop strings and recovers from failures.
 * All replicas give the same replies, and callers need not know which one has a request.
 *
 * One thread, the caller's, makes every call. None blocks but engine_free. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/scoped.h"
#include "runtime/engine/batcher/engine_statistics.h"
#include "runtime/engine/fleet/engine_command.h"
#include "runtime/engine/fleet/engine_health.h"
#include "runtime/engine/fleet/engine_options.h"
#include "runtime/engine/request/events.h"
#include "runtime/engine/request/request_spec.h"
#include "runtime/model/describe/generation.h"

struct executor_facts;
struct model_description;
struct tokenizer;

struct engine;

/* Returns at once. The model loads in the engine's threads. */
struct engine *engine_start(const struct engine_options *options, struct error *err);
/* Stops the workers and frees the open requests, without events. Accepts NULL. */
void engine_free(struct engine *engine);
DEFINE_SCOPED(engine)

/* Due before the first request, so it may load while the workers do. It outlives the engine. */
void engine_set_tokenizer(struct engine *engine, const struct tokenizer *tokenizer);

/* The ids that end a reply, which may repeat. A grammar's vocabulary needs the same. */
struct eos_tokens {
    int32_t ids[MAX_EOS_TOKENS + 1];
    uint32_t count;
};

struct eos_tokens engine_eos_tokens(const struct model_description *description,
                                    const struct tokenizer *tokenizer);

/* The context length, the first fingerprint and replica 0's ranks. NULL until the first
 * ENGINE_READY; from then on they never change and any thread may read them. */
const struct executor_facts *engine_facts(struct engine *engine);

/* Checks the spec, copies it and queues it. Every request that is accepted gets exactly one
 * EVENT_DONE, as its last event. A refusal is ERROR_CONTEXT_LENGTH, ERROR_INVALID, ERROR_MEMORY, or
 * ERROR_UNAVAILABLE (starting, failed or a full queue). While workers restart, requests queue. */
struct request *engine_submit(struct engine *engine, const struct request_spec *spec,
                              struct error *err);
/* Ends a request early and frees its pages. Events that were on their way still come, and so does
 * EVENT_DONE. May be called again, until the request's EVENT_DONE has been taken. */
void engine_cancel(struct engine *engine, struct request *request);
/* The same, but it ends without an error: each choice that was not done gets FINISH_ABORT. */
void engine_abort(struct engine *engine, struct request *request);
/* A paused request is in no new step, and gives up its slots and pages to whoever wants them. Its
 * reply stays the same. Events still come, and this may be called, as with engine_cancel. */
void engine_set_paused(struct engine *engine, struct request *request, bool paused);

/* Takes one event, in order, or returns false. After a wake-up, call it until then. What the event
 * points to lasts until the next call. */
bool engine_next_event(struct engine *engine, struct event *event);

/* For an engine that has been ready. One at a time: the next may follow this one's report, which a
 * wake-up announces. Ask for that after the wake-up's events. None comes if the engine fails.
 * The newcomers of its hold are exactly the requests that are submitted after this call. */
void engine_give_command(struct engine *engine, const struct engine_command *command);
bool engine_take_report(struct engine *engine, struct command_report *report);

/* It is ready while any replica is, and the statistics are the sum of theirs. */
void engine_read_health(struct engine *engine, struct engine_health *health);
void engine_read_statistics(struct engine *engine, struct engine_statistics *statistics);

struct replica_report {
    bool is_ready;
    const struct executor_facts *facts; /* As with engine_facts. */
    struct engine_statistics statistics;
};

uint32_t engine_replica_count(const struct engine *engine);
void engine_read_replica(struct engine *engine, uint32_t replica, struct replica_report *report);
