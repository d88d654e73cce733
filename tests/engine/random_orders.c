#include "tests/engine/random_orders.h"

/* Often right at a page's edge. */
static uint32_t random_length(struct rng *rng, uint32_t most)
{
    uint32_t length = between(rng, 1, most);
    if (one_in(rng, 2))
        length = ROUND_UP(length, PAGE_TOKENS) + between(rng, 0, 3) - 1;
    return MIN(length, most);
}

struct step_limits random_limits(struct rng *rng)
{
    static const uint32_t budgets[] = {1, 3, 16, 50, 64, 200, 300, 1100};
    static const struct page_groups groups[] = {
        {.count = 1},
        {.count = 1},
        {.count = 1, .windows = {80}},
        {.count = 2, .windows = {0, 64}},
        {.count = 3, .windows = {0, 65, 65}},
        {.count = 2, .windows = {0, 1}},
        {.count = 11, .windows = {0, 70, 70, 70, 70, 70, 70, 70, 70, 70, 70}},
        {.count = 1, .state_pages = 1},
        {.count = 1, .state_pages = TOY_MAX_STATE_PAGES},
        {.count = 2, .windows = {0, 64}, .state_pages = 2},
    };
    struct step_limits limits = {
        .vocabulary = TOY_VOCABULARY,
        .max_context = 1 + random_length(rng, 400),
        .max_rows = budgets[between(rng, 0, COUNT_OF(budgets) - 1)],
        .groups = groups[between(rng, 0, COUNT_OF(groups) - 1)],
    };
    limits.max_sequences = between(rng, 1, MIN(limits.max_rows, 8));
    limits.max_outputs = between(rng, limits.max_sequences, limits.max_rows);
    limits.max_history = limits.max_context * between(rng, 1, 2);
    uint32_t least_pages =
        (uint32_t)page_groups_least_pool(&limits.groups, limits.max_context, limits.max_rows);
    limits.page_count = one_in(rng, 2) ? least_pages : between(rng, least_pages, 4 * least_pages);
    return limits;
}

struct speculation random_speculation(struct rng *rng, enum draft_origin origin)
{
    if (origin == DRAFTS_OFF)
        return (struct speculation){0};
    struct speculation speculation =
        rig_speculation(one_in(rng, 4) ? MAX_DRAFTS : between(rng, 1, 7));
    bool is_mixed = origin == DRAFTS_MIXED;
    speculation.is_fixed = one_in(rng, 2);
    speculation.uses_ngrams = origin == DRAFTS_NGRAM || (is_mixed && !one_in(rng, 4));
    speculation.shortest_ngram = between(rng, 1, 3);
    speculation.longest_ngram = speculation.shortest_ngram + between(rng, 0, 4);
    speculation.has_drafter = origin == DRAFTS_DRAFTER || (is_mixed && one_in(rng, 2));
    speculation.free_rows = one_in(rng, 4) ? 4 : 200;
    speculation.overlaps_steps = !one_in(rng, 3);
    return speculation;
}

uint32_t random_right_percent(struct rng *rng)
{
    static const uint32_t percents[] = {0, 50, 80, 95, 100};
    return percents[between(rng, 0, COUNT_OF(percents) - 1)];
}

static uint32_t random_mask(const int32_t *generated, uint32_t count)
{
    uint64_t bits = rng_mix(count == 0 ? 0 : (uint64_t)generated[count - 1] << 32 | count);
    return bits % 50 == 0 ? 1U << TOY_EOS : (uint32_t)(bits >> 32) | 1;
}

/* Another turn of an earlier conversation, or a text that parts from its theme somewhere. */
static void vary_prompt(struct rng *rng, const struct rig *rig, struct order *order)
{
    uint32_t count = (uint32_t)order->spec.prompt_count;
    if (rig->order_count > 0 && one_in(rng, 3)) {
        const struct order *earlier = rig->orders[between(rng, 0, rig->order_count - 1)];
        const struct expected_choice *choice = &earlier->choices[0];
        for (uint32_t i = 0; i < MIN(count, choice->length); i++)
            order->prompt[i] = choice->tokens[i] % TOY_NAN_TOKEN;
        order->spec.scope = earlier->spec.scope;
    } else if (one_in(rng, 3)) {
        order->prompt[between(rng, 0, count - 1)] = TOY_MARKER;
    }
}

static void add_stops(struct rng *rng, struct order *order)
{
    struct request_spec *spec = &order->spec;
    spec->ignore_eos = !one_in(rng, 3);
    spec->stop_token_count = one_in(rng, 6);
    order->stop_token = (int32_t)between(rng, 1, TOY_EOS);
    spec->min_tokens = one_in(rng, 4) ? between(rng, 0, spec->max_tokens) : 0;
    spec->include_stop_text = one_in(rng, 3);
    spec->skip_special_tokens = one_in(rng, 2);
    spec->stop_string_count = one_in(rng, 3) ? between(rng, 1, 2) : 0;
    for (size_t i = 0; i < spec->stop_string_count; i++) {
        order->stops[i] = (struct stop_string){order->stop_text[i], between(rng, 1, 4)};
        for (size_t at = 0; at < order->stops[i].length; at++)
            order->stop_text[i][at] = "aabm<"[between(rng, 0, 4)];
    }
}

static void add_repetition(struct rng *rng, struct repetition_spec *spec)
{
    if (!one_in(rng, 5))
        return;
    spec->shortest = between(rng, 1, 3);
    spec->longest = spec->shortest + between(rng, 0, 5);
    spec->copies = between(rng, 2, 4);
}

static void add_reasoning(struct rng *rng, struct order *order)
{
    if (!one_in(rng, 3))
        return;
    order_reason(order, one_in(rng, 2) ? REASONING_OPEN : REASONING_MAY_OPEN);
    order->spec.reasoning.meets_stop_strings = one_in(rng, 6);
    order->spec.reasoning.closing_count = one_in(rng, 4) ? 0 : 2;
    order->spec.reasoning.budget = between(rng, 0, order->spec.max_tokens / 2);
}

/* Few tokens are allowed, so that the banned run comes up. */
static void add_filter(struct rng *rng, struct order *order)
{
    if (!one_in(rng, 4))
        return;
    order->allowed_tokens = one_in(rng, 4) ? 0 : 7 | 1U << between(rng, 0, TOY_MARKER);
    order->banned_length = between(rng, 0, COUNT_OF(order->banned_run));
    for (uint32_t i = 0; i < order->banned_length; i++)
        order->banned_run[i] = (int32_t)between(rng, 0, 2);
}

/* A few requests break the logits or the device, in their prompt or by what they generate. */
static void add_trouble(struct rng *rng, struct order *order)
{
    struct request_spec *spec = &order->spec;
    int32_t token = one_in(rng, 2) ? TOY_NAN_TOKEN : TOY_KILLER_TOKEN;
    if (spec->max_tokens == 0 || !one_in(rng, 20))
        return;
    if (one_in(rng, 2))
        order->prompt[between(rng, 0, (uint32_t)spec->prompt_count - 1)] = token;
    else
        order->bias[spec->logit_bias_count++] = (struct logit_edit){token, 100};
}

static uint32_t mask_with_forced_runs(const int32_t *generated, uint32_t count)
{
    bool is_forced = count % 48 < 9 || count % 48 > 13;
    uint64_t before = count == 0 ? 0 : (uint64_t)generated[count - 1];
    return is_forced ? 1U << rng_mix(before << 32 | count) % TOY_LETTERS
                     : random_mask(generated, count);
}

/* Gives the order what the origin needs to draft for it. */
static void add_drafts(struct rng *rng, struct order *order, enum draft_origin origin)
{
    struct request_spec *spec = &order->spec;
    if (origin == DRAFTS_MIXED)
        origin = (enum draft_origin)between(rng, DRAFTS_OFF, DRAFTS_MIXED - 1);
    if (origin == DRAFTS_EXPECTED)
        order_guess(order,
                    one_in(rng, 4) ? between(rng, 0, spec->max_tokens) : spec->max_tokens + 1,
                    random_right_percent(rng));
    if (origin == DRAFTS_FORCED && !one_in(rng, 4))
        order->mask = mask_with_forced_runs;
    /* A drafter knows nothing of these, and would seldom be right. */
    if (origin == DRAFTS_DRAFTER && !one_in(rng, 3)) {
        spec->sampling.frequency_penalty = 0;
        spec->logit_bias_count = 0;
        order->mask = NULL;
    }
    /* With two tokens to choose from, a reply repeats itself. */
    if (origin == DRAFTS_NGRAM && spec->logit_bias_count == 0 && !one_in(rng, 4)) {
        spec->logit_bias_count = between(rng, 1, 2);
        for (size_t i = 0; i < spec->logit_bias_count; i++)
            order->bias[i] = (struct logit_edit){(int32_t)i, 1};
    }
}

static void ask_for_experts(struct rng *rng, struct order *order)
{
    struct request_spec *spec = &order->spec;
    spec->wants_exports = !one_in(rng, 4);
    spec->first_exported = one_in(rng, 2) ? 0 : between(rng, 0, (uint32_t)spec->prompt_count);
}

static void choose_adapter(struct rng *rng, const struct rig *rig, struct order *order)
{
    if (rig->limits.adapter_slots > 0 && !one_in(rng, 4))
        order->spec.adapter = toy_adapter(between(rng, 0, TOY_ADAPTERS - 1 - !one_in(rng, 3)));
}

static struct order *random_vector_order(struct rng *rng, const struct rig *rig)
{
    uint32_t count = random_length(rng, rig->limits.max_context);
    struct order *order = order_new(between(rng, 0, 2), count, 0);
    struct request_spec *spec = &order->spec;
    spec->client = between(rng, 0, CLIENTS - 1);
    spec->scope.enabled = !one_in(rng, 3);
    spec->scope.digest.bytes[0] = (uint8_t)between(rng, 1, 2);
    spec->wants_exports = true;
    spec->first_exported = count - 1;
    if (rig->limits.export_kind == EXPORT_ALL_STATES)
        spec->first_exported = one_in(rng, 2) ? 0 : between(rng, 0, count - 1);
    vary_prompt(rng, rig, order);
    if (one_in(rng, 20))
        order->prompt[between(rng, 0, count - 1)] =
            one_in(rng, 2) ? TOY_NAN_TOKEN : TOY_KILLER_TOKEN;
    choose_adapter(rng, rig, order);
    return order;
}

struct order *random_order(struct rng *rng, const struct rig *rig, uint32_t long_reply_odds,
                           enum draft_origin origin)
{
    if (exports_states(rig->limits.export_kind))
        return random_vector_order(rng, rig);
    uint32_t context = rig->limits.max_context;
    uint32_t longest_reply = one_in(rng, long_reply_odds) ? context : 12;
    uint32_t max_tokens = one_in(rng, 12) ? 0 : between(rng, 1, longest_reply);
    uint32_t prompt_count = random_length(rng, one_in(rng, 2) ? context - 1 : context / 3 + 1);
    struct order *order = order_new(between(rng, 0, 2), MIN(prompt_count, context - 1), max_tokens);
    struct request_spec *spec = &order->spec;
    spec->client = between(rng, 0, CLIENTS - 1);
    spec->priority = one_in(rng, 3) ? between(rng, 0, PRIORITIES - 1) : 1;
    spec->scope.enabled = !one_in(rng, 3);
    spec->scope.digest.bytes[0] = (uint8_t)between(rng, 1, 2);
    spec->choice_count = one_in(rng, 4) ? between(rng, 2, ORDER_MAX_CHOICES) : 1;
    spec->score_prompt = one_in(rng, 6);
    spec->sampling.top_logprobs = one_in(rng, 8) ? NO_LOGPROBS : 0;
    spec->sampling.temperature = (float)one_in(rng, 2);
    spec->sampling.seed = rng_next(rng);
    spec->sampling.frequency_penalty = (float)one_in(rng, 3);
    order->mask = one_in(rng, 4) ? random_mask : NULL;
    spec->logit_bias_count = one_in(rng, 4) ? 2 : 0;
    for (size_t i = 0; i < spec->logit_bias_count; i++)
        order->bias[i] = (struct logit_edit){(int32_t)between(rng, 0, 2), one_in(rng, 4) ? -1 : 1};
    vary_prompt(rng, rig, order);
    add_stops(rng, order);
    add_repetition(rng, &spec->repetition);
    add_reasoning(rng, order);
    add_filter(rng, order);
    add_drafts(rng, order, origin);
    add_trouble(rng, order);
    if (rig->limits.export_kind == EXPORT_EXPERTS)
        ask_for_experts(rng, order);
    choose_adapter(rng, rig, order);
    return order;
}

static uint64_t setting(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

struct seed_range simulation_seeds(uint64_t usual_count)
{
    return (struct seed_range){setting("SIMULATION_FIRST_SEED", 0),
                               setting("SIMULATION_SEEDS", usual_count)};
}
