/* A batcher on a fake device, moved one event at a time. Each move ends with an audit of the pages,
 * and checks the events that it caused. */
#pragma once

#include "runtime/engine/batcher/batcher.h"
#include "tests/engine/fake_device.h"
#include "tests/engine/fake_masks.h"
#include "tests/engine/order.h"

enum {
    RIG_MAX_SLOTS = 16,
    RIG_MAX_ORDERS = 256,
};

/* What a step itself owns: the sources of its copies, and its snapshots. */
struct step_pages {
    uint32_t pages[RIG_MAX_SLOTS * (MAX_PAGE_GROUPS + (1 + MAX_SNAPSHOTS) * TOY_MAX_STATE_PAGES)];
    uint32_t count;
};

struct rig {
    struct step_limits limits;
    struct speculation speculation;
    uint32_t right_percent; /* Of the drafter's drafts. */
    struct outbox *outbox;
    struct batcher *batcher;
    struct fake_device *device;
    struct order *orders[RIG_MAX_ORDERS]; /* Owned, in order of arrival. */
    uint32_t order_count;
    uint32_t open_orders;

    struct fake_mask_job mask_jobs[RIG_MAX_ORDERS * ORDER_MAX_CHOICES];
    uint32_t mask_job_count;

    const struct batch *batch;                    /* The newest. */
    struct step_pages step_pages[MAX_OPEN_STEPS]; /* Of the open steps, oldest first. */
    uint32_t most_open_steps;                     /* So far. */
    bool has_loss;  /* Of an adapter, which the batcher hears of before the next results. */
    uint64_t fills; /* Of adapters' slots. */
    uint64_t losses;
    uint64_t snapshots;
    uint64_t copies;
    uint64_t skips;
    uint64_t restarts;
    uint64_t convictions;
    uint64_t drafter_passes;
    uint64_t doubts;          /* Runs that were planned before their last drafts were decided. */
    uint64_t masked_drafts;   /* Checked under a mask. */
    uint64_t chain_snapshots; /* Asked of a run with drafts. */
};

/* One group that sees everything, and room for a full step in every other respect. */
struct step_limits rig_limits(uint32_t max_rows, uint32_t max_sequences, uint32_t page_count);
void rig_ignore_request(void *context, struct request *request); /* A hook that does nothing. */

/* Costs as on a GPU, and no source of drafts but the requests' own. */
struct speculation rig_speculation(uint32_t max_drafts);

struct rig *rig_new(const struct step_limits *limits);
/* The limits get their max_drafts from `speculation`. */
struct rig *rig_new_speculating(const struct step_limits *limits,
                                const struct speculation *speculation, uint32_t right_percent);
/* Runs until idle, and checks that no page is held and that all but the cached ones are wiped. */
void rig_free(struct rig *rig);

struct order *rig_submit(struct rig *rig, struct order *order);
void rig_cancel(struct rig *rig, struct order *order);
void rig_set_paused(struct rig *rig, struct order *order, bool paused);
void rig_restart(struct rig *rig);
void rig_abort(struct rig *rig, struct order *order);
void rig_clear_cache(struct rig *rig);
/* For a batcher that has settled. With the same weights, it is a sleep. */
void rig_replace_workers(struct rig *rig, uint64_t weights);

/* Takes orders out of the rig, for rig_adopt. Returns how many it has put in `orders`. */
uint32_t rig_withdraw(struct rig *rig, const struct withdrawal *withdrawal, struct order **orders);
void rig_adopt(struct rig *rig, struct order *order);

/* Each of these returns whether it could be done. */
bool rig_forward(struct rig *rig);
bool rig_sample(struct rig *rig); /* Late masks are given up. */
bool rig_return_step(struct rig *rig);
bool rig_finish_mask(struct rig *rig, uint32_t job);
/* Whichever of them is next when all steps are kept in flight and masks come in time. */
bool rig_advance(struct rig *rig);

void rig_run_until_done(struct rig *rig, const struct order *order);
void rig_run_until_idle(struct rig *rig);
struct engine_statistics rig_statistics(const struct rig *rig);
