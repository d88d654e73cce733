#include "runtime/ranks/front/setup.h"

#include "base/host.h"

static uint32_t flag_if(bool condition, enum setup_flag flag)
{
    return condition ? flag : 0;
}

static uint32_t setup_flags(const struct crew *crew)
{
    const struct config *config = crew->options.config;
    uint32_t threads = crew->threads * crew->worker_count * config_replica_count(config);
    return flag_if(config->portable_kernels, SETUP_PORTABLE) |
           flag_if(config->poison_memory, SETUP_POISON) |
           flag_if(config->log_routing, SETUP_LOGS_ROUTING) |
           flag_if(crew->hosts, SETUP_SEVERAL_HOSTS) |
           flag_if(config->ranks_share_card, SETUP_SHARES_CARD) |
           flag_if(threads <= host_processor_count(), SETUP_OWN_CORES);
}

bool setup_describe(const struct crew *crew, struct setup_message *setup, struct error *err)
{
    const struct model_description *description = crew->options.description;
    *setup = (struct setup_message){
        .arithmetic = crew->placement.arithmetic,
        .limits = crew->facts.limits,
        .flags = setup_flags(crew),
        .threads = crew->threads,
        .offload_bytes = crew->placement.offload_bytes,
        .drafter = crew->drafter,
        .stamp = crew->stamp,
        .overrides = description->overrides,
    };
    return setup_name_folders(setup, description->folder, description->weights_folder, err);
}

/* Ranks that compute the bits of one count as one. */
static struct arithmetic_settings telling_arithmetic(const struct crew *crew)
{
    struct arithmetic_settings arithmetic = crew->placement.arithmetic;
    if (model_equals_one_rank(crew->options.description, &arithmetic))
        arithmetic.rank_count = 1;
    arithmetic.rank_invariant = false;
    return arithmetic;
}

/* Where each part is computed counts only if the workers' devices or code differ. */
static void append_implementations(const struct crew *crew, struct buffer *facts)
{
    const struct placement *placement = &crew->placement;
    const struct digest *first = &crew->plans[0].implementation;
    uint32_t rank_count = placement->arithmetic.rank_count;
    buffer_append(facts, first, sizeof *first);
    for (uint32_t worker = 1; worker < crew->worker_count; worker++) {
        const struct digest *own = &crew->plans[worker].implementation;
        if (digest_equal(own, first))
            continue;
        struct range layers = placement->stage_layers[worker / rank_count];
        const uint32_t part[] = {worker % rank_count, rank_count, layers.first, layers.count};
        buffer_append(facts, part, sizeof part);
        buffer_append(facts, own, sizeof *own);
    }
}

bool setup_fingerprint(const struct crew *crew, struct digest *fingerprint, struct error *err)
{
    struct arithmetic_settings arithmetic = telling_arithmetic(crew);
    struct content_hash weights = {0};
    for (uint32_t worker = 0; worker < crew->worker_count; worker++)
        content_hash_merge(&weights, crew->loaded[worker].weights);

    SCOPED_BUFFER facts = {0};
    buffer_append(&facts, &arithmetic, sizeof arithmetic);
    buffer_append(&facts, &crew->options.description->outline, sizeof(struct digest));
    buffer_append(&facts, &weights, sizeof weights);
    append_implementations(crew, &facts);
    return digest_of_buffer(&facts, fingerprint, err);
}
