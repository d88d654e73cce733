/* A worker's start: from its first frame to a back end that is ready for steps. */
#pragma once

#include "parallel/link.h"
#include "runtime/model/model.h"
#include "runtime/ranks/wire/protocol.h"

/* Nothing frees a rank: its process is killed, which is the only sure way to end CUDA and NCCL. */
struct rank {
    struct link *link;
    struct setup_message setup;
    const struct cuda_module *cuda;
    const struct nccl_module *nccl;
    struct nccl_ticket ticket;
    struct model_description *description;
    struct collective *collective;
    struct backend *backend;
    struct model *model;
};

/* `rank` starts as zeros but for its link. Returns once it has told the front that it is ready. */
bool rank_start(struct rank *rank, struct error *err);
