#include "clients/bench/mix.h"

#include <math.h>

#include "base/arithmetic.h"
#include "base/rng.h"

enum {
    SHARED_PROMPTS = 3,
    SHORT_TOKENS = 32,   /* A short prompt has at most so many, */
    SHORT_FRACTION = 32, /* or this part of the longest, if that is more. */
    MOST_ALTERNATIVES = 5,
};

static bool one_in(struct rng *rng, uint32_t odds)
{
    return rng_below(rng, odds) == 0;
}

/* Seven in eight are short. The rest spread evenly over the orders of magnitude above those. */
static uint32_t prompt_length(struct rng *rng, uint32_t index, uint32_t longest)
{
    if (index < 2)
        return index == 0 ? 1 : longest;
    uint32_t short_limit = MIN(longest, MAX(SHORT_TOKENS, longest / SHORT_FRACTION));
    if (!one_in(rng, 8))
        return 1 + rng_below(rng, short_limit);
    return (uint32_t)(short_limit * pow((double)longest / short_limit, rng_uniform(rng)));
}

/* Half are greedy. */
static json_t *sampling_fields(struct rng *rng)
{
    int seed = (int)rng_below(rng, INT32_MAX);
    double temperature = (5 + rng_below(rng, 9)) / 10.0; /* 0.5 to 1.3 */
    switch (rng_below(rng, 6)) {
    case 0:
        return json_pack("{s:i, s:f}", "seed", seed, "temperature", temperature);
    case 1:
        return json_pack("{s:i, s:f, s:f}", "seed", seed, "temperature", temperature, "top_p", 0.9);
    case 2:
        return json_pack("{s:i, s:f, s:i, s:f}", "seed", seed, "temperature", temperature, "top_k",
                         40, "min_p", 0.02);
    default:
        return json_pack("{s:i, s:i}", "seed", seed, "temperature", 0);
    }
}

static json_t *penalty_fields(struct rng *rng)
{
    switch (rng_below(rng, 6)) {
    case 0:
        return json_pack("{s:f, s:f}", "presence_penalty", 0.5, "frequency_penalty", 0.25);
    case 1:
        return json_pack("{s:f}", "repetition_penalty", 1.25);
    default:
        return json_object();
    }
}

/* Most requests ask for these, since they show a changed bit long before the text does. */
static json_t *logprob_fields(struct rng *rng, enum bench_route route)
{
    int alternatives = 1 + (int)rng_below(rng, MOST_ALTERNATIVES);
    if (one_in(rng, 5))
        return json_object();
    if (route == BENCH_ROUTE_CHAT)
        return json_pack("{s:b, s:i}", "logprobs", 1, "top_logprobs", alternatives);
    return json_pack("{s:i}", "logprobs", alternatives);
}

json_t *mix_request(const struct target *target, uint32_t index)
{
    const struct bench_config *config = target->config;
    struct rng rng = {target_seed(target, REQUEST_PURPOSE, index)};
    /* Prompts of one seed begin alike, so that a cache can hit on a part of one. */
    uint64_t prompt_seed = rng_next(&rng);
    if (one_in(&rng, 3))
        prompt_seed = target_seed(target, SHARED_PROMPT_PURPOSE, prompt_seed % SHARED_PROMPTS);
    uint32_t prompt_tokens = prompt_length(&rng, index, config->prompt_tokens);
    uint32_t output_tokens = 1 + rng_below(&rng, config->output_tokens);

    SCOPED_JSON *request = target_request(target, prompt_seed, prompt_tokens, output_tokens);
    if (!request_add(request, sampling_fields(&rng)) ||
        !request_add(request, penalty_fields(&rng)) ||
        !request_add(request, logprob_fields(&rng, config->route)) ||
        !request_add(request, json_pack("{s:b, s:b}", "ignore_eos", !one_in(&rng, 4),
                                        "return_token_ids", 1)))
        return NULL;
    return MOVE(request);
}
