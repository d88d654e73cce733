#include "runtime/ranks/placement/placement.h"

#include <string.h>

#include "base/arithmetic.h"
#include "runtime/model/stages.h"
#include "runtime/ranks/placement/pool_plan.h"
#include "runtime/ranks/placement/precision.h"

enum {
    OLDEST_CAPABILITY = 80,
    CUDA_ROWS = 8192,
    CUDA_SEQUENCES = 512,
    CPU_ROWS = 512,
    CPU_SEQUENCES = 32,
    /* Each output costs a row of logits, so a prompt is scored in pieces. Drafts use these too. */
    FEWEST_OUTPUTS = 256,
    AMPLE_OUTPUTS = 1024,
    AMPLE_GIGABYTES = 16, /* To spare on each card, beside which those rows are small. */
    USEFUL_POOL_TOKENS = 32768,
    USEFUL_STATES = 8,
    SCRATCH_GUESS_BYTES = 1 << 30,
};

/* How many cards the variable names. Like the driver, it stops at a negative or empty entry. */
static uint32_t count_named_cards(const char *variable)
{
    uint32_t count = 0;
    for (const char *entry = variable + strspn(variable, " "); *entry && !strchr("-,", *entry);) {
        count++;
        entry += strcspn(entry, ",");
        entry += *entry == ',';
        entry += strspn(entry, " ");
    }
    return count;
}

/* The driver silently drops an entry that it does not know, and all that follow. */
static bool check_visible_devices(const struct card_survey *survey, struct error *err)
{
    if (!survey->has_module || !survey->visible_devices)
        return true;
    uint32_t found = survey->found.count;
    if (count_named_cards(survey->visible_devices) <= found)
        return true;
    return error_set(
        err, ERROR_INVALID,
        "CUDA_VISIBLE_DEVICES is \"%.200s\", but its entry number %u matches no card%s%s; "
        "correct it, or use --device cpu",
        survey->visible_devices, found + 1, found ? "" : ": ", found ? "" : survey->found.absence);
}

static void explain_absence(const struct card_survey *survey, struct error *why)
{
    if (!survey->has_module)
        error_write(why, ERROR_UNSUPPORTED, "this build has no CUDA module");
    else if (survey->found.has_old_driver)
        error_write(why, ERROR_DEVICE, "%s; update the driver", survey->found.absence);
    else if (survey->visible_devices)
        error_write(why, ERROR_UNSUPPORTED,
                    "CUDA_VISIBLE_DEVICES is \"%s\", which hides every card",
                    survey->visible_devices);
    else
        error_write(why, ERROR_UNSUPPORTED, "no GPU was found (%s)", survey->found.absence);
}

static bool choose_device(const struct config *config, const struct card_survey *survey,
                          struct placement *placement, struct error *err)
{
    bool names_cards = config->device_ids.count > 0;
    if (config->device == CONFIG_DEVICE_CPU)
        return !names_cards ||
               error_set(err, ERROR_INVALID, "--device-ids picks cards, but --device is cpu");
    if (!check_visible_devices(survey, err))
        return false;

    placement->arithmetic.on_cuda = survey->found.count > 0;
    if (placement->arithmetic.on_cuda)
        return true;
    if (config->device == CONFIG_DEVICE_AUTO && !names_cards) {
        explain_absence(survey, &placement->cpu_reason);
        return true;
    }
    explain_absence(survey, err);
    return error_prefix(err, "%s needs a GPU", names_cards ? "--device-ids" : "--device cuda");
}

static void choose_step(const struct config *config, struct placement *placement)
{
    placement->max_rows = config->max_num_batched_tokens;
    if (placement->max_rows == CONFIG_AUTO)
        placement->max_rows = placement->arithmetic.on_cuda ? CUDA_ROWS : CPU_ROWS;
    placement->max_sequences = config->max_num_seqs;
    if (placement->max_sequences == CONFIG_AUTO)
        placement->max_sequences = placement->arithmetic.on_cuda ? CUDA_SEQUENCES : CPU_SEQUENCES;
    /* Each sequence takes a row of every step, and a slot that costs memory. */
    placement->max_sequences = MIN(placement->max_sequences, placement->max_rows);
    placement->max_outputs =
        MAX(placement->max_sequences, MIN(placement->max_rows, FEWEST_OUTPUTS));
}

/* The cards that may be used, in order. */
struct candidates {
    uint32_t count;
    uint32_t cards[MAX_CARDS];
};

static bool list_candidates(const struct config *config, uint32_t visible_count,
                            struct candidates *candidates, struct error *err)
{
    const struct count_list *ids = &config->device_ids;
    bool taken[MAX_CARDS] = {0};
    for (uint32_t i = 0; i < (ids->count ? ids->count : visible_count); i++) {
        uint32_t card = ids->count ? ids->items[i] : i;
        if (card >= visible_count)
            return error_set(err, ERROR_INVALID,
                             "--device-ids names card %u, but the visible cards are 0 to %u", card,
                             visible_count - 1);
        if (taken[card])
            return error_set(err, ERROR_INVALID, "--device-ids names card %u twice", card);
        taken[card] = true;
        candidates->cards[candidates->count++] = card;
    }
    return true;
}

static uint64_t useful_pool_pages(const struct config *config,
                                  const struct model_description *description, uint32_t max_rows)
{
    const struct page_groups *groups = &description->page_groups;
    uint64_t tokens = config->kv_cache_tokens;
    if (tokens == CONFIG_AUTO)
        tokens = MIN(description->max_context, USEFUL_POOL_TOKENS);
    return MAX(page_groups_pool_of(groups, tokens),
               page_groups_least_pool(groups, config->max_model_len, max_rows));
}

/* An estimate, since no worker has measured its card yet. */
static bool ranks_hold_model(const struct config *config,
                             const struct model_description *description,
                             const struct device_info *cards, const struct placement *placement,
                             uint64_t spare_bytes)
{
    uint64_t pages = useful_pool_pages(config, description, placement->max_rows);
    uint32_t rank_count = placement->arithmetic.rank_count;
    for (uint32_t worker = 0; worker < placement_workers(placement); worker++) {
        struct share share = {placement->arithmetic, worker % rank_count, placement->offload_bytes,
                              .adapter_slots = config->enable_lora ? config->max_loras : 0,
                              .adapter_rank = config->max_lora_rank};
        struct range layers = placement->stage_layers[worker / rank_count];
        struct model_footprint footprint;
        struct error cannot_be_cut;
        if (!stages_measure(description, layers, &share, &footprint, &cannot_be_cut))
            return false;
        uint64_t total = cards[placement->cards[worker]].total_bytes;
        uint64_t needed =
            footprint.weight_bytes +
            (pages + (uint64_t)USEFUL_STATES * footprint.state_pages) * footprint.page_bytes +
            SCRATCH_GUESS_BYTES + spare_bytes +
            pool_card_slack(config, placement->arithmetic.rank_count);
        needed *= pool_memory_sharers(config, true);
        if ((double)needed > config->gpu_memory_utilization * (double)total)
            return false;
    }
    return true;
}

static bool check_card(const struct device_info *cards, uint32_t index, struct error *err)
{
    uint32_t capability = cards[index].capability;
    if (capability >= OLDEST_CAPABILITY)
        return true;
    return error_set(err, ERROR_UNSUPPORTED,
                     "card %u (%s) has compute capability %u.%u, and Bulkhead needs 8.0 or newer; "
                     "pick another with --device-ids, or use --device cpu",
                     index, cards[index].name, capability / 10, capability % 10);
}

static bool workers_share_card(const struct config *config)
{
    return config->ranks_share_card || config->benchmark_one_rank;
}

/* On each of its hosts. */
static uint32_t cards_of_replica(const struct config *config, const struct placement *placement)
{
    return workers_share_card(config) ? 1
                                      : placement_workers(placement) / config_host_count(config);
}

/* Those that have cards to themselves. */
static uint32_t separate_replicas(const struct config *config)
{
    return config->replicas_share_card ? 1 : config_replica_count(config);
}

static void deal_cards(const struct config *config, const struct candidates *candidates,
                       uint32_t replica, struct placement *placement)
{
    uint32_t each = cards_of_replica(config, placement);
    uint32_t first = config->replicas_share_card ? 0 : replica * each;
    for (uint32_t worker = 0; worker < placement_workers(placement); worker++)
        placement->cards[worker] = candidates->cards[first + worker % each];
}

static const char *source_of_cards(const struct config *config)
{
    return config->device_ids.count ? "--device-ids names" : "the driver shows";
}

static bool refuse_host(const struct config *config, uint32_t needed, uint32_t candidates,
                        struct error *err)
{
    return error_set(err, ERROR_INVALID, "each host needs %u cards, but on host %u %s %u", needed,
                     config->node_rank, source_of_cards(config), candidates);
}

static bool check_card_count(const struct config *config, const struct placement *placement,
                             uint32_t candidates, struct error *err)
{
    uint32_t each = cards_of_replica(config, placement);
    uint32_t replicas = separate_replicas(config);
    const char *source = source_of_cards(config);
    if (each * replicas <= candidates)
        return true;
    if (config_host_count(config) > 1)
        return refuse_host(config, each, candidates, err);
    if (replicas > 1)
        return error_set(err, ERROR_INVALID,
                         "--data-parallel-size %u needs %u cards, %u for each replica, but %s %u",
                         replicas, each * replicas, each, source, candidates);
    if (placement->stage_count > 1)
        return error_set(err, ERROR_INVALID,
                         "--pipeline-parallel-size %u needs %u cards, %u for each stage, but %s %u",
                         placement->stage_count, each, placement->arithmetic.rank_count, source,
                         candidates);
    return error_set(err, ERROR_INVALID,
                     "--tensor-parallel-size %u needs a card for each rank, but %s %u",
                     placement->arithmetic.rank_count, source, candidates);
}

static bool replicas_hold_model(const struct config *config,
                                const struct model_description *description,
                                const struct device_info *cards,
                                const struct candidates *candidates, struct placement *placement)
{
    for (uint32_t replica = 0; replica < separate_replicas(config); replica++) {
        deal_cards(config, candidates, replica, placement);
        if (!ranks_hold_model(config, description, cards, placement, 0))
            return false;
    }
    return true;
}

/* Only such cards surely give the same bits, and hold the same share. */
static uint32_t count_like_the_first(const struct device_info *cards,
                                     const struct candidates *candidates)
{
    const struct device_info *first = &cards[candidates->cards[0]];
    for (uint32_t count = 1; count < candidates->count; count++) {
        const struct device_info *card = &cards[candidates->cards[count]];
        if (card->capability != first->capability || card->total_bytes != first->total_bytes)
            return count;
    }
    return candidates->count;
}

static struct replica_advice advise_replicas(const struct config *config,
                                             const struct model_description *description,
                                             const struct device_info *cards,
                                             const struct candidates *candidates,
                                             struct placement trial)
{
    uint32_t count = count_like_the_first(cards, candidates);
    uint32_t most_ranks = MIN(count / (config_replica_count(config) + 1), description->most_ranks);
    if (workers_share_card(config) || config->replicas_share_card || trial.offload_bytes > 0 ||
        config_host_count(config) > 1)
        most_ranks = 0;
    struct range last = trial.stage_layers[trial.stage_count - 1];
    trial.stage_layers[0].count = last.first + last.count;
    trial.stage_count = 1;
    for (uint32_t ranks = 1; ranks <= most_ranks; ranks++) {
        trial.arithmetic.rank_count = ranks;
        deal_cards(config, candidates, 0, &trial);
        if (ranks_hold_model(config, description, cards, &trial, 0))
            return (struct replica_advice){MIN(count / ranks, MAX_REPLICAS), ranks};
    }
    return (struct replica_advice){0};
}

/* The fewest ranks that give all hosts as many workers. Its multiples do too. */
static uint32_t fewest_ranks(const struct config *config)
{
    uint32_t count = 1;
    while (count * MAX(config->pipeline_parallel_size, 1) % config_host_count(config) != 0)
        count++;
    return count;
}

static bool choose_cards(const struct config *config, const struct model_description *description,
                         const struct devices_message *found, uint32_t replica,
                         struct placement *placement, struct error *err)
{
    struct candidates candidates = {0};
    if (!list_candidates(config, found->count, &candidates, err) ||
        !check_card_count(config, placement, candidates.count, err))
        return false;

    if (config->tensor_parallel_size == CONFIG_AUTO && !workers_share_card(config)) {
        uint32_t cards = MIN(candidates.count * config_host_count(config), MAX_RANKS);
        uint32_t most = cards / separate_replicas(config) / placement->stage_count;
        uint32_t more = fewest_ranks(config);
        while (placement->arithmetic.rank_count + more <= MIN(most, description->most_ranks) &&
               !replicas_hold_model(config, description, found->cards, &candidates, placement))
            placement->arithmetic.rank_count += more;
    }
    deal_cards(config, &candidates, replica, placement);
    if (ranks_hold_model(config, description, found->cards, placement,
                         (uint64_t)AMPLE_GIGABYTES << 30))
        placement->max_outputs =
            MAX(placement->max_outputs, MIN(placement->max_rows, AMPLE_OUTPUTS));
    placement->advice = advise_replicas(config, description, found->cards, &candidates, *placement);

    for (uint32_t worker = 0; worker < placement_workers(placement); worker++) {
        if (!check_card(found->cards, placement->cards[worker], err))
            return false;
    }
    return true;
}

static bool choose_stages(const struct config *config, const struct model_description *description,
                          struct placement *placement, struct error *err)
{
    if (placement_workers(placement) > MAX_RANKS)
        return error_set(err, ERROR_INVALID,
                         "--pipeline-parallel-size times --tensor-parallel-size is at most %d",
                         MAX_RANKS);
    if (placement->stage_count > 1 && config->benchmark_one_rank)
        return error_set(err, ERROR_INVALID,
                         "--benchmark-one-rank runs all layers in one rank; leave out "
                         "--pipeline-parallel-size");
    return stages_cut(description, &placement->arithmetic, placement->stage_count,
                      placement->stage_layers, err);
}

bool placement_choose(const struct config *config, const struct model_description *description,
                      const struct card_survey *survey, uint32_t replica,
                      struct placement *placement, struct error *err)
{
    *placement = (struct placement){.arithmetic.rank_count = config->tensor_parallel_size};
    if (config->tensor_parallel_size == CONFIG_AUTO)
        placement->arithmetic.rank_count = fewest_ranks(config);
    placement->stage_count = MAX(config->pipeline_parallel_size, 1);
    if (placement->arithmetic.rank_count > MAX_RANKS)
        return error_set(err, ERROR_INVALID, "--tensor-parallel-size is at most %d", MAX_RANKS);
    if (!model_check_ranks(description, placement->arithmetic.rank_count, err) ||
        !choose_device(config, survey, placement, err))
        return false;
    choose_step(config, placement);
    if (!precision_choose(config, description, placement, err) ||
        !choose_stages(config, description, placement, err))
        return false;
    return !placement->arithmetic.on_cuda ||
           choose_cards(config, description, &survey->found, replica, placement, err);
}

bool placement_choose_for_agent(const struct config *config, const struct card_survey *survey,
                                uint32_t count, uint32_t *cards, struct error *err)
{
    struct placement placement = {0};
    if (!choose_device(config, survey, &placement, err))
        return false;
    if (!placement.arithmetic.on_cuda)
        return error_set(
            err, ERROR_UNSUPPORTED, "host 0 runs on GPUs, but on host %u %s", config->node_rank,
            config->device == CONFIG_DEVICE_CPU ? "--device is cpu" : placement.cpu_reason.message);
    struct candidates candidates = {0};
    if (!list_candidates(config, survey->found.count, &candidates, err))
        return false;
    if (candidates.count < count)
        return refuse_host(config, count, candidates.count, err);
    for (uint32_t i = 0; i < count; i++) {
        cards[i] = candidates.cards[i];
        if (!check_card(survey->found.cards, cards[i], err))
            return false;
    }
    return true;
}
