#include "runtime/ranks/placement/drafting.h"

#include <stdio.h>

#include "base/arithmetic.h"
#include "config/speculative.h"
#include "kernels/step.h"

enum {
    USUAL_DRAFTS = 7,
    LEAST_ROWS = 64, /* Of a step, and so of its outputs too. */
    USUAL_LONGEST_NGRAM = 4,
    USUAL_SHORTEST_NGRAM = 2,
    /* Rows that double a step's time. Each row of a model with experts brings in more weights. */
    CUDA_FREE_ROWS = 48,
    CUDA_FREE_ROWS_WITH_EXPERTS = 10,
    CPU_FREE_ROWS = 10,
    CPU_FREE_ROWS_WITH_EXPERTS = 2,
};

static bool check_method(const struct speculative_config *wish, enum drafter_method found,
                         struct error *err)
{
    if (wish->method == SPECULATIVE_DFLASH && found != DRAFTER_DFLASH)
        return error_set(err, ERROR_INVALID, "it is a whole model; its method is draft_model");
    if (wish->method == SPECULATIVE_DRAFT_MODEL && found != DRAFTER_MODEL)
        return error_set(err, ERROR_INVALID, "it drafts blocks; its method is dflash");
    return true;
}

static bool fetch_drafter(const struct speculative_config *wish, struct hub_request *fetching,
                          struct drafter_choice *choice, struct drafter_offer *offer,
                          struct error *err)
{
    fetching->model = wish->model;
    fetching->revision = wish->revision[0] ? wish->revision : NULL;
    fetching->without_tokenizer = true;
    SCOPED_MEMORY char *folder = hub_resolve(fetching, err);
    if (!folder)
        return false;
    if (snprintf(choice->folder, PATH_MAX, "%s", folder) >= PATH_MAX)
        return error_set(err, ERROR_INVALID, "its path is too long");
    return drafter_offer_of_folder(folder, offer, err) && check_method(wish, offer->method, err);
}

static uint32_t count_drafts(const struct speculative_config *wish,
                             const struct drafter_offer *offer)
{
    uint32_t most = MAX_DRAFTS;
    if (offer->method != DRAFTER_NONE)
        most = MIN(most, offer->most_drafts);
    if (wish->tokens > most)
        log_warning("num_speculative_tokens is %u, but a step checks at most %u of these drafts",
                    wish->tokens, most);
    return MIN(wish->tokens ? wish->tokens : USUAL_DRAFTS, most);
}

static void choose_ngrams(const struct speculative_config *wish, struct speculation *speculation)
{
    speculation->uses_ngrams = wish->method == SPECULATIVE_AUTO ||
                               wish->method == SPECULATIVE_NGRAM || wish->longest_ngram ||
                               wish->shortest_ngram;
    speculation->longest_ngram =
        wish->longest_ngram ? wish->longest_ngram : MAX(USUAL_LONGEST_NGRAM, wish->shortest_ngram);
    speculation->shortest_ngram = wish->shortest_ngram
                                      ? wish->shortest_ngram
                                      : MIN(USUAL_SHORTEST_NGRAM, speculation->longest_ngram);
}

static bool has_small_steps(const struct config *config)
{
    return config->max_num_batched_tokens != CONFIG_AUTO &&
           config->max_num_batched_tokens < LEAST_ROWS;
}

bool drafting_choose(const struct config *config, const struct model_description *model,
                     struct hub_request fetching, struct drafting *drafting, struct error *err)
{
    *drafting = (struct drafting){0};
    struct speculative_config wish;
    if (!speculative_config_read(config, &wish, err))
        return false;
    if (wish.method == SPECULATIVE_OFF)
        return true;
    if (exports_states(model->export_kind))
        return (wish.method == SPECULATIVE_AUTO && wish.tokens == 0) ||
               error_set(err, ERROR_INVALID, "--speculative-config needs a model that generates");
    if (has_small_steps(config))
        return (wish.method == SPECULATIVE_AUTO && wish.tokens == 0) ||
               error_set(err, ERROR_INVALID,
                         "--speculative-config needs --max-num-batched-tokens of at least %d",
                         LEAST_ROWS);

    /* A drafter reads the last stage's draws, the first's embedding and layers in between. */
    bool is_staged = config->pipeline_parallel_size > 1;
    if (is_staged && (wish.model[0] || wish.method == SPECULATIVE_MTP))
        return error_set(
            err, ERROR_UNSUPPORTED,
            "%s cannot draft with --pipeline-parallel-size %u; use the method ngram in "
            "--speculative-config, or --tensor-parallel-size in place of stages",
            wish.model[0] ? "a second model" : "the model's MTP head",
            config->pipeline_parallel_size);

    struct drafter_offer offer = {.method = DRAFTER_NONE};
    /* Once an administrator has replaced dummy weights, the drafter runs with its own too. */
    fetching.without_weights =
        config->load_format == CONFIG_LOAD_DUMMY && !config->enable_admin_routes;
    if (wish.model[0] && !fetch_drafter(&wish, &fetching, &drafting->choice, &offer, err))
        return error_prefix(err, "the drafter %s", wish.model);
    if (wish.method == SPECULATIVE_AUTO && !is_staged)
        offer = drafter_offer_of_model(model);
    if (wish.method == SPECULATIVE_MTP) /* If there is none, drafter_add will say why. */
        offer = (struct drafter_offer){.method = DRAFTER_MTP, .most_drafts = MAX_DRAFTS};

    drafting->is_optional = wish.method == SPECULATIVE_AUTO;
    drafting->choice.method = offer.method;
    drafting->choice.max_drafts = count_drafts(&wish, &offer);
    drafting->speculation.max_drafts = drafting->choice.max_drafts;
    drafting->speculation.is_fixed = wish.tokens > 0;
    drafting->speculation.overlaps_steps = config->overlap_drafts;
    choose_ngrams(&wish, &drafting->speculation);
    return true;
}

struct drafting drafting_lessen(const struct drafting *drafting)
{
    if (drafting->choice.method == DRAFTER_NONE)
        return (struct drafting){0};
    struct drafting less = *drafting;
    less.choice.method = DRAFTER_NONE;
    return less;
}

struct model_description *drafting_describe(const struct drafter_choice *choice,
                                            const struct model_description *model,
                                            struct error *err)
{
    SCOPED(model_description) *drafted = model_description_open_apart(
        model->folder, model->weights_folder, &model->overrides, model->export_kind, err);
    if (!drafted)
        return NULL;
    if (!digest_equal(&drafted->stamp, &model->stamp)) {
        error_write(err, ERROR_INVALID, "the model's files have changed since they were read");
        return NULL;
    }
    return drafter_add(drafted, choice, err) ? MOVE(drafted) : NULL;
}

bool drafting_estimate_costs(const struct model_description *drafted,
                             const struct arithmetic_settings *arithmetic,
                             struct speculation *speculation, struct error *err)
{
    if (arithmetic->on_cuda)
        speculation->free_rows =
            drafted->has_experts ? CUDA_FREE_ROWS_WITH_EXPERTS : CUDA_FREE_ROWS;
    else
        speculation->free_rows = drafted->has_experts ? CPU_FREE_ROWS_WITH_EXPERTS : CPU_FREE_ROWS;
    speculation->overlaps_steps |= arithmetic->on_cuda;
    return drafter_estimate_costs(drafted, arithmetic, speculation, err);
}
