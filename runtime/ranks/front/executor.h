/* The front's handle on a group of workers: it starts them, sends them steps and reads the results.
 * It reports failures and decides nothing about them.
 *
 * One thread makes every call, and must outlive the workers: the kernel kills them when it ends. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/digest.h"
#include "base/error.h"
#include "base/scoped.h"
#include "kernels/backend.h"
#include "runtime/model/describe/speculation.h"

struct adapter;
struct config;
struct executor_facts;
struct model_description;

struct executor_options {
    /* Both outlive the executor. */
    const struct config *config;
    const struct model_description *description;
    /* Optional. Called about every 50 ms while workers start, with a phrase such as "loading
     * weights (40%)". Returning false cancels the start. It must not call the executor. */
    bool (*keep_starting)(void *context, const char *status);
    void *context;
    uint32_t replica; /* It decides which of the cards are this executor's. */
    /* Optional. Called twice in the first start, before anything is allocated, with the facts so
     * far. It may lower *max_context, the first time, to what all replicas can hold. */
    bool (*meet_replicas)(void *context, const struct executor_facts *facts, uint32_t *max_context,
                          struct error *err);
};

/* Asks `keep_starting`, if there is one. */
static inline bool executor_may_go_on(const struct executor_options *options, const char *status,
                                      struct error *err)
{
    return !options->keep_starting || options->keep_starting(options->context, status) ||
           error_set(err, ERROR_UNAVAILABLE, "the start was cancelled");
}

struct rank_facts {
    char place[128];           /* "card 0 (NVIDIA H100 80GB HBM3)" or "the CPU" */
    struct memory_plan memory; /* As planned at the first start. */
    uint64_t pool_bytes;
    struct digest implementation; /* Of its build, libraries and kind of device. */
};

/* Settled by the first start. Only the fingerprint changes afterwards, with executor_load. */
struct executor_facts {
    bool on_cuda;
    /* The context has shrunk to the pool, if it was a default that did not fit. */
    struct step_limits limits;
    struct speculation speculation;
    /* Covers the build, libraries, model, kind of device, precision, context length and number of
     * ranks. The caller adds what the front applies: the tokenizer and the template. */
    struct digest fingerprint;
    uint32_t rank_count; /* Of all stages together. */
    struct rank_facts ranks[MAX_RANKS];
};

/* Tells apart the weights that one server has had. */
static inline uint64_t executor_weights_id(const struct executor_facts *facts)
{
    return digest_beginning(&facts->fingerprint);
}

struct executor;

/* Chooses devices, plans memory, loads the model, and logs each rank's place and memory plan.
 * Blocks until every rank is ready. A cancelled start is ERROR_UNAVAILABLE. */
struct executor *executor_start(const struct executor_options *options, struct error *err);
void executor_free(struct executor *executor); /* Stops the workers. Accepts NULL. */
DEFINE_SCOPED(executor)

const struct executor_facts *executor_facts(const struct executor *executor);

/* A step is one forward, then one sample (even with no outputs), then one EXECUTOR_RESULTS. At most
 * most_open_steps may be open, and a forward follows the previous step's sample. A step has at
 * most page_count wipes, as many copies, and one mask for each output.
 *
 * Both copy their argument and never block: what a worker cannot take yet leaves during
 * executor_wait. Their failures surface there too. */
void executor_forward(struct executor *executor, const struct batch *batch);
void executor_sample(struct executor *executor, const struct sampling *sampling);
/* Has the workers put an adapter into a slot, for the steps that follow. Like a forward, it must
 * not come between a step's two frames. */
void executor_fill_slot(struct executor *executor, uint32_t slot, const struct adapter *adapter);

enum executor_event {
    EXECUTOR_RESULTS, /* Every rank has finished the oldest step. */
    EXECUTOR_WOKEN,   /* `descriptor` is readable. The caller drains it. */
    EXECUTOR_TIMEOUT,
    /* A worker could not read the adapter that executor_lost_adapter names, and `err` says why. It
     * comes before the results that lack it, which mean nothing for its rows. */
    EXECUTOR_LOST_ADAPTER,
    EXECUTOR_FAILED, /* `err` names the rank, its place and the cause. Lasts until a restart. */
};

/* Call it while idle too, to learn of a worker's death at once. `descriptor` may be -1; `seconds`
 * may be 0 to poll or INFINITY. On EXECUTOR_RESULTS, *results has one item for each of the step's
 * outputs, valid until the next wait. Of an item without logprobs, only status and token are set.
 */
enum executor_event executor_wait(struct executor *executor, int descriptor, double seconds,
                                  const struct output_result **results, struct error *err);
/* After EXECUTOR_RESULTS, and for as long: a row for each of the batch's export_rows. */
const float *executor_exports(const struct executor *executor);
const struct digest *executor_lost_adapter(const struct executor *executor);
/* For a step that has missed its deadline of `seconds`: says which rank holds it up. */
void executor_explain_stall(struct executor *executor, double seconds, struct error *err);

/* Kills and reaps the workers and forgets the open steps. Does nothing if they are stopped. */
void executor_stop(struct executor *executor);
/* Stops the workers and starts new ones with the same facts, an empty pool and empty slots. Blocks
 * like executor_start. ERROR_INVALID means that no later try can succeed, because the model's files
 * or the fingerprint have changed; after any other failure the caller may try again. */
bool executor_restart(struct executor *executor, struct error *err);
/* The same, but with the weights of `description`, and the fingerprint that they bring. It must be
 * the first model's, or come from model_description_with_weights, and last while the workers do. */
bool executor_load(struct executor *executor, const struct model_description *description,
                   struct error *err);
