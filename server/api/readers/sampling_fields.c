#include "server/api/readers/sampling_fields.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "server/api/readers/filter_fields.h"

enum {
    SEED_ABSENT = -1,
    MAX_BIAS = 100,
    /* The loop's thread copies these for each of a request's prompts. */
    MAX_BIASED_TOKENS = 1024,
    MAX_STOP_TOKENS = 512,
    MAX_STOP_TEXT_BYTES = 16 << 10,
};
_Static_assert(MAX_BIASED_TOKENS + MAX_STOP_TOKENS + MAX_EOS_TOKENS < MAX_EDITS_PER_OUTPUT,
               "min_tokens bans every stop token with an edit");

/* Dividing logits by less could overflow them, and the draw would be greedy anyway. */
static const float least_temperature = 1e-5F;

static const struct generation_defaults *defaults_of(const struct generation_request *request,
                                                     const struct served_model *model)
{
    return request->has_neutral_defaults ? &neutral_generation : &model->description->generation;
}

static bool read_distribution(struct sampling_params *params,
                              const struct generation_defaults *defaults,
                              const struct fields *fields)
{
    params->temperature = field_real(fields, "temperature", defaults->temperature, 0, 1e6);
    if (params->temperature < least_temperature)
        params->temperature = 0;
    /* A top_p of 0 keeps the likeliest token, as at OpenAI. */
    params->top_p = fmaxf(field_real(fields, "top_p", defaults->top_p, 0, 1), FLT_MIN);
    params->min_p = field_real(fields, "min_p", defaults->min_p, 0, 1);
    int64_t top_k = field_integer(fields, "top_k", defaults->top_k, -1, INT32_MAX);
    params->top_k = (uint32_t)MAX(top_k, 0);
    params->presence_penalty = field_real(fields, "presence_penalty", 0, -2, 2);
    params->frequency_penalty = field_real(fields, "frequency_penalty", 0, -2, 2);
    params->repetition_penalty =
        field_real(fields, "repetition_penalty", defaults->repetition_penalty, 1e-6, 1e6);
    params->top_logprobs = NO_LOGPROBS;
    return fields_ok(fields);
}

static bool read_edit(const char *key, size_t key_length, const json_t *bias, uint32_t vocabulary,
                      struct logit_edit *edit, struct api_error *failure)
{
    char *end;
    unsigned long long id = strtoull(key, &end, 10);
    if (!isdigit((uint8_t)key[0]) || end != key + key_length || id >= vocabulary)
        return api_error_invalid(
            failure, "logit_bias",
            "logit_bias has the key \"%.32s\", but the vocabulary's ids run from 0 to %u", key,
            vocabulary - 1);
    if (!json_is_number(bias) || fabs(json_number_value(bias)) > MAX_BIAS)
        return api_error_invalid(failure, "logit_bias",
                                 "logit_bias for token %llu must be a number from -%d to %d", id,
                                 MAX_BIAS, MAX_BIAS);
    *edit = (struct logit_edit){(int32_t)id, (float)json_number_value(bias)};
    return true;
}

static bool read_logit_bias(struct generation_request *request, uint32_t vocabulary,
                            const struct fields *fields)
{
    json_t *biases = (json_t *)field_of_type(fields, "logit_bias", JSON_OBJECT);
    if (json_object_size(biases) == 0)
        return fields_ok(fields);
    if (json_object_size(biases) > MAX_BIASED_TOKENS)
        return api_error_invalid(fields->failure, "logit_bias",
                                 "logit_bias has %zu tokens; the limit is %d",
                                 json_object_size(biases), MAX_BIASED_TOKENS);
    request->logit_bias = calloc(json_object_size(biases), sizeof *request->logit_bias);
    if (!request->logit_bias)
        return error_out_of_memory(&fields->failure->error);
    request->spec.logit_bias = request->logit_bias;

    const char *key;
    size_t key_length;
    const json_t *bias;
    json_object_keylen_foreach (biases, key, key_length, bias) {
        struct logit_edit *edit = &request->logit_bias[request->spec.logit_bias_count++];
        if (!read_edit(key, key_length, bias, vocabulary, edit, fields->failure))
            return false;
    }
    return true;
}

static bool add_stop_string(struct generation_request *request, const char *name,
                            const json_t *string, struct api_error *failure)
{
    if (!json_is_string(string))
        return api_error_invalid(failure, name,
                                 "%s must be a string or a list of strings, but holds %s", name,
                                 json_type_name(string));
    size_t length = json_string_length(string);
    if (length > MAX_STOP_STRING_BYTES || request->stop_text.length + length > MAX_STOP_TEXT_BYTES)
        return api_error_invalid(failure, name, "stop strings may have %d bytes each and %d in all",
                                 MAX_STOP_STRING_BYTES, MAX_STOP_TEXT_BYTES);
    if (length > 0) {
        request->stop_strings[request->spec.stop_string_count++].length = length;
        buffer_append(&request->stop_text, json_string_value(string), length);
    }
    return buffer_check(&request->stop_text, &failure->error);
}

static bool read_stop_strings(struct generation_request *request, const char *name, uint32_t limit,
                              const struct fields *fields)
{
    const json_t *stop = field_value(fields, name);
    size_t count = json_is_array(stop) ? json_array_size(stop) : stop != NULL;
    if (count == 0)
        return fields_ok(fields);
    if (count > limit)
        return api_error_invalid(fields->failure, name,
                                 "%s has %zu strings; the limit is %u (--max-stop-strings)", name,
                                 count, limit);
    request->stop_strings = calloc(count, sizeof *request->stop_strings);
    if (!request->stop_strings)
        return error_out_of_memory(&fields->failure->error);
    for (size_t i = 0; i < count; i++) {
        const json_t *string = json_is_array(stop) ? json_array_get(stop, i) : stop;
        if (!add_stop_string(request, name, string, fields->failure))
            return false;
    }

    const char *text = request->stop_text.data;
    for (size_t i = 0; i < request->spec.stop_string_count; i++) {
        request->stop_strings[i].text = text;
        text += request->stop_strings[i].length;
    }
    request->spec.stop_strings = request->stop_strings;
    return true;
}

static bool read_stop_tokens(struct generation_request *request, uint32_t vocabulary,
                             const struct fields *fields)
{
    const json_t *ids = field_of_type(fields, "stop_token_ids", JSON_ARRAY);
    if (json_array_size(ids) > MAX_STOP_TOKENS)
        return api_error_invalid(fields->failure, "stop_token_ids",
                                 "stop_token_ids has %zu ids; the limit is %d",
                                 json_array_size(ids), MAX_STOP_TOKENS);
    if (!field_token_ids(fields, "stop_token_ids", ids, vocabulary, &request->stop_tokens))
        return false;
    request->spec.stop_tokens = request->stop_tokens.ids;
    request->spec.stop_token_count = request->stop_tokens.count;
    return true;
}

bool sampling_fields_read(struct generation_request *request, const struct served_model *model,
                          const char *stop_name, const struct fields *fields)
{
    struct request_spec *spec = &request->spec;
    int64_t seed = field_integer(fields, "seed", SEED_ABSENT, INT64_MIN, INT64_MAX);
    request->has_seed = seed != SEED_ABSENT;
    spec->sampling.seed = (uint64_t)seed;
    spec->sampling.processed_logprobs = model->config->logprobs_mode == CONFIG_LOGPROBS_PROCESSED;
    spec->choice_count = (uint32_t)field_integer(fields, "n", 1, 1, INT32_MAX);
    spec->ignore_eos = field_boolean(fields, "ignore_eos", false);
    spec->include_stop_text = field_boolean(fields, "include_stop_str_in_output", false);
    spec->skip_special_tokens = field_boolean(fields, "skip_special_tokens", true);
    return read_distribution(&spec->sampling, defaults_of(request, model), fields) &&
           read_logit_bias(request, model->vocabulary, fields) &&
           read_stop_strings(request, stop_name, model->config->max_stop_strings, fields) &&
           read_stop_tokens(request, model->vocabulary, fields) &&
           filter_fields_read(request, model, fields);
}

bool sampling_fields_read_repetition(struct repetition_spec *spec, const struct fields *fields)
{
    static const char count_name[] = "repetition_detection.min_count";
    if (!field_if_used(fields, "repetition_detection", JSON_OBJECT))
        return fields_ok(fields);
    int64_t longest =
        field_integer(fields, "repetition_detection.max_pattern_size", 0, 0, MAX_PATTERN_TOKENS);
    int64_t shortest =
        field_integer(fields, "repetition_detection.min_pattern_size", 0, 0, longest);
    int64_t copies = field_integer(fields, count_name, 0, 0, INT32_MAX);
    if (!fields_ok(fields) || longest == 0)
        return fields_ok(fields);
    if (copies < 2)
        return api_error_invalid(fields->failure, count_name,
                                 "%s must be 2 or more, unless max_pattern_size is 0", count_name);
    *spec =
        (struct repetition_spec){(uint32_t)MAX(shortest, 1), (uint32_t)longest, (uint32_t)copies};
    return true;
}

bool sampling_fields_read_lengths(struct request_spec *spec, const struct fields *fields,
                                  const char *name, uint32_t fallback, uint32_t least)
{
    spec->max_tokens = (uint32_t)field_integer(fields, name, fallback, least, INT32_MAX);
    spec->min_tokens = (uint32_t)field_integer(fields, "min_tokens", 0, 0, spec->max_tokens);
    return fields_ok(fields);
}
