#include "runtime/ranks/front/setup.h"

#include <stdio.h>

#include "base/host.h"

static uint32_t flag_if(bool condition, enum setup_flag flag)
{
    return condition ? flag : 0;
}

static uint32_t setup_flags(const struct crew *crew)
{
    const struct config *config = crew->options.config;
    return flag_if(crew->placement.on_cuda, SETUP_CUDA) |
           flag_if(crew->placement.weights.fp8, SETUP_FP8) |
           flag_if(config->load_format == CONFIG_LOAD_DUMMY, SETUP_DUMMY_WEIGHTS) |
           flag_if(config->compute_type == CONFIG_COMPUTE_FP16, SETUP_HALF_ACCUMULATOR) |
           flag_if(config->portable_kernels, SETUP_PORTABLE) |
           flag_if(config->poison_memory, SETUP_POISON) |
           flag_if(config->ranks_share_card, SETUP_SHARES_CARD) |
           flag_if(config->benchmark_one_rank, SETUP_WITHOUT_PEERS) |
           flag_if(crew->threads * crew->worker_count <= host_processor_count(), SETUP_OWN_CORES);
}

bool setup_describe(const struct crew *crew, struct setup_message *setup, struct error *err)
{
    const struct model_description *description = crew->options.description;
    const struct executor_facts *facts = &crew->facts;
    *setup = (struct setup_message){
        .flags = setup_flags(crew),
        .dtype = crew->placement.weights.dtype,
        .rank_count = crew->placement.rank_count,
        .threads = crew->threads,
        .max_rows = facts->max_rows,
        .max_sequences = facts->max_sequences,
        .max_outputs = facts->max_outputs,
        .max_context = facts->max_context,
        .max_history = facts->max_history,
        .offload_bytes = crew->placement.weights.offload_bytes,
        .stamp = description->stamp,
    };
    if (snprintf(setup->folder, sizeof setup->folder, "%s", description->folder) >= PATH_MAX)
        return error_set(err, ERROR_INVALID, "the model's path is too long");
    return true;
}

bool setup_fingerprint(const struct crew *crew, struct digest *fingerprint, struct error *err)
{
    uint32_t flags_that_change_bits =
        SETUP_CUDA | SETUP_FP8 | SETUP_DUMMY_WEIGHTS | SETUP_HALF_ACCUMULATOR | SETUP_WITHOUT_PEERS;
    const uint32_t settings[] = {setup_flags(crew) & flags_that_change_bits,
                                 crew->placement.weights.dtype, crew->placement.rank_count,
                                 crew->facts.max_context};
    SCOPED_BUFFER facts = {0};
    buffer_append(&facts, settings, sizeof settings);
    buffer_append(&facts, &crew->model_identity, sizeof(struct digest));
    for (uint32_t rank = 0; rank < crew->worker_count; rank++)
        buffer_append(&facts, &crew->plans[rank].arithmetic, sizeof(struct digest));
    return digest_of_buffer(&facts, fingerprint, err);
}
