#include "runtime/model/describe/generation.h"

#include <math.h>
#include <string.h>

#include "base/arithmetic.h"
#include "config/overrides.h"
#include "runtime/model/checkpoint/setting_reader.h"

static bool add_eos(const json_t *id, uint32_t vocabulary, struct generation_defaults *defaults,
                    struct error *err)
{
    int64_t token;
    if (!json_to_integer(id, &token))
        return error_set(err, ERROR_INVALID, "eos_token_id holds %s, not a token id",
                         json_type_name(id));
    /* A family's default id may lie beyond a smaller vocabulary, where it can never be drawn. */
    if (token < 0 || token >= vocabulary)
        return true;
    for (uint32_t i = 0; i < defaults->eos_count; i++) {
        if (defaults->eos_tokens[i] == token)
            return true;
    }
    if (defaults->eos_count == MAX_EOS_TOKENS)
        return error_set(err, ERROR_UNSUPPORTED, "eos_token_id has more than %d ids",
                         MAX_EOS_TOKENS);
    defaults->eos_tokens[defaults->eos_count++] = (int32_t)token;
    return true;
}

static bool read_eos(const json_t *ids, uint32_t vocabulary, struct generation_defaults *defaults,
                     struct error *err)
{
    if (!json_is_array(ids))
        return add_eos(ids, vocabulary, defaults, err);
    for (size_t i = 0; i < json_array_size(ids); i++) {
        if (!add_eos(json_array_get(ids, i), vocabulary, defaults, err))
            return false;
    }
    return true;
}

const struct generation_defaults neutral_generation = {
    .temperature = 1, .top_p = 1, .repetition_penalty = 1};

/* Keeps the values that `settings` lacks. */
static bool read_sampling(struct generation_defaults *defaults, const json_t *settings,
                          struct error *err)
{
    struct setting_reader reader = {.object = settings, .err = err};
    defaults->temperature =
        (float)setting_real(&reader, "temperature", defaults->temperature, 0, 100);
    defaults->top_p = (float)setting_real(&reader, "top_p", defaults->top_p, 0, 1);
    defaults->min_p = (float)setting_real(&reader, "min_p", defaults->min_p, 0, 1);
    defaults->top_k =
        (uint32_t)fmax(setting_real(&reader, "top_k", defaults->top_k, -1, INT32_MAX), 0);
    defaults->repetition_penalty =
        (float)setting_positive(&reader, "repetition_penalty", defaults->repetition_penalty);
    return !reader.failed;
}

bool generation_defaults_read(const json_t *config, const json_t *generation_config,
                              uint32_t vocabulary, struct generation_defaults *defaults,
                              struct error *err)
{
    *defaults = neutral_generation;
    if (!read_sampling(defaults, generation_config, err))
        return error_prefix(err, "generation_config.json");

    const json_t *sources[] = {generation_config, config, json_member(config, "text_config")};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        const json_t *ids = json_member(sources[i], "eos_token_id");
        if (ids)
            return read_eos(ids, vocabulary, defaults, err);
    }
    return true;
}

bool generation_defaults_override(struct generation_defaults *defaults, const struct config *flags,
                                  struct error *err)
{
    if (flags->generation_config == CONFIG_SAMPLING_NEUTRAL) {
        struct generation_defaults neutral = neutral_generation;
        neutral.eos_count = defaults->eos_count;
        memcpy(neutral.eos_tokens, defaults->eos_tokens, sizeof neutral.eos_tokens);
        *defaults = neutral;
    }
    SCOPED_JSON *overrides = overrides_read_sampling(flags, err);
    return overrides && (read_sampling(defaults, overrides, err) ||
                         error_prefix(err, "--override-generation-config"));
}
