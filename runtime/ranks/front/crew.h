/* The front's side of a start: it surveys the cards, places the ranks, starts a worker for each,
 * settles the pool with them and waits while they load. For executor.c alone. */
#pragma once

#include "parallel/group.h"
#include "runtime/ranks/front/executor.h"
#include "runtime/ranks/front/hosts.h"
#include "runtime/ranks/front/start_watch.h"
#include "runtime/ranks/placement/placement.h"

struct crew {
    struct executor_options options;
    struct placement placement;
    struct executor_facts facts; /* Of the first start, but for the fingerprint. */
    uint32_t threads;            /* Of each CPU rank. */
    uint32_t worker_count;       /* The ranks of all stages, unless one is benchmarked alone. */
    struct group *workers;       /* NULL while stopped. */
    struct hosts *hosts;         /* NULL on one host. */
    struct drafter_choice drafter;
    struct digest stamp; /* Of the description, once it has the drafter. */
    struct plan_message plans[MAX_RANKS];
    struct ready_message loaded[MAX_RANKS];
};

/* `crew` starts as zeros but for its options. After a failure, the caller stops it. */
bool crew_start(struct crew *crew, struct error *err);
/* These two are for a stopped crew. */
bool crew_restart(struct crew *crew, struct error *err);
bool crew_load(struct crew *crew, const struct model_description *description, struct error *err);
void crew_stop(struct crew *crew);
void crew_release(struct crew *crew); /* A stopped one, for good. */

/* For the steps of a start. */
bool crew_start_workers(struct crew *crew, struct error *err);
void crew_send(struct crew *crew, uint32_t rank, enum message_kind kind, const void *message);
struct start_watch crew_watch(const struct crew *crew);

static inline uint32_t crew_workers_per_host(const struct crew *crew)
{
    return crew->worker_count / config_host_count(crew->options.config);
}

/* What its host last offered, or NULL for a worker on this one. */
const struct offer_message *crew_offer_for(const struct crew *crew, uint32_t worker);

struct worker_name {
    char text[40];
};

/* "rank 1", or "stage 2, rank 1". */
struct worker_name crew_name_worker(const struct crew *crew, uint32_t worker);
/* Puts the rank and its place before the message. Yields false. */
bool crew_blame(const struct crew *crew, uint32_t rank, struct error *err);
