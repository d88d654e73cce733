/* Where the ranks run, in what precision and in how large steps: a pure function of the settings,
 * the model and the cards. Whether the model really fits there is for pool_plan.h, once the workers
 * have measured. */
#pragma once

#include "config/config.h"
#include "runtime/model/model.h"
#include "runtime/ranks/wire/protocol.h"

struct card_survey {
    bool has_module;             /* This build has CUDA code. Otherwise there are no cards. */
    const char *visible_devices; /* CUDA_VISIBLE_DEVICES, or NULL. The driver has applied it. */
    struct devices_message found;
};

/* A better use of the cards. A count of 0 means that there is none. */
struct replica_advice {
    uint32_t replica_count;
    uint32_t rank_count;
};

struct placement {
    struct arithmetic_settings arithmetic; /* Its context is left to be settled with the pool. */
    uint32_t stage_count; /* Worker w is rank w % rank_count of stage w / rank_count. */
    struct range stage_layers[MAX_STAGES];
    uint32_t cards[MAX_RANKS]; /* Each worker's, among the visible ones. */
    uint32_t max_rows;         /* Of one step, like the next two. */
    uint32_t max_sequences;
    uint32_t max_outputs;
    uint64_t offload_bytes;   /* Of each rank. */
    const char *dtype_reason; /* NULL if the user chose it. */
    struct error cpu_reason;  /* Why `--device auto` means the CPU. Otherwise ERROR_NONE. */
    struct replica_advice advice;
};

static inline uint32_t placement_workers(const struct placement *placement)
{
    return placement->stage_count * placement->arithmetic.rank_count;
}

/* Replicas take the cards in turn, and all get as many. Other hosts are taken to have cards like
 * this one's. */
bool placement_choose(const struct config *config, const struct model_description *description,
                      const struct card_survey *survey, uint32_t replica,
                      struct placement *placement, struct error *err);
/* The cards of a host above 0, for a front that runs on GPUs. */
bool placement_choose_for_agent(const struct config *config, const struct card_survey *survey,
                                uint32_t count, uint32_t *cards, struct error *err);
