#include "runtime/ranks/front/planning.h"

#include <string.h>

#include "base/arithmetic.h"
#include "base/host.h"
#include "runtime/ranks/front/setup.h"
#include "runtime/ranks/placement/pool_plan.h"

static void set_context(struct crew *crew, uint32_t max_context)
{
    struct step_limits *limits = &crew->facts.limits;
    crew->placement.arithmetic.max_context = max_context;
    limits->max_context = max_context;
    /* The longest sequence's tokens, and as many again for others that are admitted with it. */
    limits->max_history = 2 * max_context + limits->max_rows;
}

static void set_limits(struct crew *crew, uint32_t max_context)
{
    const struct config *config = crew->options.config;
    const struct model_description *description = crew->options.description;
    const struct placement *placement = &crew->placement;
    crew->facts.on_cuda = placement->arithmetic.on_cuda;
    crew->facts.rank_count = crew->worker_count;
    crew->facts.limits = (struct step_limits){
        .vocabulary = description->vocabulary,
        .max_rows = placement->max_rows,
        .max_sequences = placement->max_sequences,
        .max_outputs = placement->max_outputs,
        .stage_count = placement->stage_count,
        .export_kind = description->export_kind,
        .export_width = description->export_width,
        .adapter_slots = config->enable_lora ? config->max_loras : 0,
        .adapter_rank = config->enable_lora ? config->max_lora_rank : 0,
    };
    set_context(crew, max_context);

    uint32_t threads = config->threads == CONFIG_AUTO ? host_processor_count() : config->threads;
    crew->threads = MAX(threads / config_replica_count(config) / crew_workers_per_host(crew), 1);
}

static bool send_setup(struct crew *crew, struct error *err)
{
    struct setup_message setup;
    if (!setup_describe(crew, &setup, err))
        return false;
    const struct placement *placement = &crew->placement;
    for (uint32_t worker = 0; worker < crew->worker_count; worker++) {
        setup.stage = worker / placement->arithmetic.rank_count;
        setup.rank = worker % placement->arithmetic.rank_count;
        setup.layers = placement->stage_layers[setup.stage];
        setup.device = placement->cards[worker];
        crew_send(crew, worker, MESSAGE_SETUP, &setup);
    }
    return true;
}

bool planning_gather(struct crew *crew, struct error *err)
{
    if (!send_setup(crew, err))
        return false;
    struct start_watch watch = crew_watch(crew);
    for (uint32_t answers = 0; answers < crew->worker_count; answers++) {
        uint32_t rank;
        struct frame frame;
        if (!start_watch_next(&watch, &rank, &frame, err) ||
            !message_read(&frame, MESSAGE_PLAN, &crew->plans[rank], err))
            return crew_blame(crew, rank, err);
    }
    return true;
}

static bool plan_pool(const struct crew *crew, struct pool_plan *pool, struct error *err)
{
    struct host_memory host;
    if (!host_memory(&host, err))
        return false;
    struct memory_plan ranks[MAX_RANKS];
    for (uint32_t rank = 0; rank < crew->worker_count; rank++) {
        ranks[rank] = crew->plans[rank].memory;
        const struct offer_message *offer = crew_offer_for(crew, rank);
        if (offer)
            host.available_bytes = MIN(host.available_bytes, offer->free_host_bytes);
    }
    struct pool_question question = {
        .config = crew->options.config,
        .on_cuda = crew->placement.arithmetic.on_cuda,
        .fp8_would_help = crew->placement.arithmetic.on_cuda &&
                          !crew->placement.arithmetic.fp8_weights &&
                          !crew->options.description->stored_in_4_bits,
        .limits = crew->facts.limits,
        .host_free_bytes = host.available_bytes,
        .rank_count = crew->worker_count,
        .ranks = ranks,
    };
    return pool_plan(&question, pool, err);
}

static uint32_t most_state_pages(const struct crew *crew)
{
    uint32_t most = 0;
    for (uint32_t rank = 0; rank < crew->worker_count; rank++)
        most = MAX(most, crew->plans[rank].memory.state_pages);
    return most;
}

/* The workers learn of it with their next setup. */
static bool adopt_drafting(struct crew *crew, const struct drafting *drafting, struct error *err)
{
    const struct model_description *description = crew->options.description;
    const struct arithmetic_settings *arithmetic = &crew->placement.arithmetic;
    struct speculation speculation = drafting->speculation;
    SCOPED(model_description) *drafted = NULL;
    if (speculation.max_drafts > 0) {
        description = drafted = drafting_describe(&drafting->choice, description, err);
        if (!drafted || !model_check_ranks(drafted, arithmetic->rank_count, err) ||
            !drafting_estimate_costs(drafted, arithmetic, &speculation, err))
            return false;
    }
    crew->drafter = drafting->choice;
    crew->stamp = description->stamp;
    crew->facts.speculation = speculation;
    crew->facts.limits.max_drafts = speculation.max_drafts;
    crew->facts.limits.groups = description->page_groups;
    return true;
}

static bool ask_workers(struct crew *crew, struct error *err)
{
    if (!planning_gather(crew, err))
        return false;
    crew->facts.limits.groups.state_pages = most_state_pages(crew);
    return true;
}

/* Shrinks a default context until it fits beside the drafting. */
static bool settle_context(struct crew *crew, const struct drafting *drafting, struct error *err)
{
    if (!adopt_drafting(crew, drafting, err))
        return false;
    struct step_limits *limits = &crew->facts.limits;
    struct pool_plan pool = {.max_context = limits->max_context};
    do {
        set_context(crew, pool.max_context);
        if (!ask_workers(crew, err) || !plan_pool(crew, &pool, err))
            return false;
    } while (pool.max_context < limits->max_context);
    limits->page_count = pool.page_count;
    return true;
}

enum attempt {
    ATTEMPT_FITS,
    ATTEMPT_TOO_LARGE,
    ATTEMPT_UNUSABLE, /* The model's head. The workers are ready for another attempt. */
    ATTEMPT_FAILED,
};

/* At the present context. */
static enum attempt attempt_drafting(struct crew *crew, const struct drafting *drafting,
                                     struct error *err)
{
    bool has_head = drafting->choice.method != DRAFTER_NONE;
    if (!adopt_drafting(crew, drafting, err))
        return has_head ? ATTEMPT_UNUSABLE : ATTEMPT_FAILED;
    if (!ask_workers(crew, err)) {
        if (!has_head || err->code == ERROR_UNAVAILABLE)
            return ATTEMPT_FAILED;
        crew_stop(crew);
        return crew_start_workers(crew, err) ? ATTEMPT_UNUSABLE : ATTEMPT_FAILED;
    }
    struct pool_plan pool;
    if (!plan_pool(crew, &pool, err) || pool.max_context < crew->facts.limits.max_context)
        return ATTEMPT_TOO_LARGE;
    crew->facts.limits.page_count = pool.page_count;
    return ATTEMPT_FITS;
}

/* The context is what it would be without drafts, and they get what room is left. */
static bool settle_optional(struct crew *crew, struct drafting drafting, struct error *err)
{
    static const struct drafting off;
    const struct step_limits *limits = &crew->facts.limits;
    bool context_is_final = false;
    while (drafting.speculation.max_drafts > 0) {
        enum attempt attempt = attempt_drafting(crew, &drafting, err);
        if (attempt == ATTEMPT_FITS || attempt == ATTEMPT_FAILED)
            return attempt == ATTEMPT_FITS;
        if (attempt == ATTEMPT_TOO_LARGE && !context_is_final) {
            if (!settle_context(crew, &off, err))
                return false;
            context_is_final = true;
            continue;
        }
        if (attempt == ATTEMPT_UNUSABLE)
            log_warning("drafting without the model's MTP head: %s", err->message);
        else
            log_warning("%s would not fit beside a context of %u tokens; a lower --max-model-len "
                        "makes room",
                        drafting.choice.method == DRAFTER_NONE ? "drafts" : "the model's MTP head",
                        limits->max_context);
        drafting = drafting_lessen(&drafting);
    }
    return settle_context(crew, &off, err);
}

static bool settle_alone(struct crew *crew, uint32_t max_context, const struct drafting *drafting,
                         struct error *err)
{
    set_limits(crew, max_context);
    if (!(drafting->is_optional ? settle_optional(crew, *drafting, err)
                                : settle_context(crew, drafting, err)))
        return false;
    struct executor_facts *facts = &crew->facts;
    for (uint32_t rank = 0; rank < crew->worker_count; rank++) {
        const struct memory_plan *memory = &crew->plans[rank].memory;
        facts->ranks[rank].memory = *memory;
        facts->ranks[rank].implementation = crew->plans[rank].implementation;
        facts->ranks[rank].pool_bytes = facts->limits.page_count * memory->page_bytes;
    }
    return true;
}

/* The second meeting keeps replicas that share memory from allocating while others measure it. */
bool planning_settle(struct crew *crew, uint32_t max_context, const struct drafting *drafting,
                     struct error *err)
{
    const struct executor_options *options = &crew->options;
    if (!settle_alone(crew, max_context, drafting, err))
        return false;
    if (!options->meet_replicas)
        return true;
    if (!options->meet_replicas(options->context, &crew->facts, &max_context, err))
        return false;
    if (max_context < crew->facts.limits.max_context &&
        !settle_alone(crew, max_context, drafting, err))
        return false;
    return options->meet_replicas(options->context, &crew->facts, &max_context, err);
}

bool planning_keep_drafter(struct crew *crew, struct error *err)
{
    const struct model_description *description = crew->options.description;
    crew->stamp = description->stamp;
    if (crew->drafter.max_drafts == 0)
        return true;
    drafter_suit_weights(&crew->drafter, description);
    SCOPED(model_description) *drafted = drafting_describe(&crew->drafter, description, err);
    if (!drafted)
        return false;
    struct page_groups groups = drafted->page_groups;
    groups.state_pages = crew->facts.limits.groups.state_pages;
    if (memcmp(&groups, &crew->facts.limits.groups, sizeof groups) != 0)
        return error_set(err, ERROR_INVALID,
                         "the drafter's layers have changed since the server started");
    crew->stamp = drafted->stamp;
    return true;
}
