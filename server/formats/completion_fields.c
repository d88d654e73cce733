#include "server/formats/completion_fields.h"

#include "runtime/text/tokenizer/detokenizer.h"
#include "server/api/readers/output_format.h"
#include "server/api/readers/sampling_fields.h"
#include "server/formats/common_fields.h"

enum {
    DEFAULT_MAX_TOKENS = 16
};

struct prompt_options {
    bool echo;
    bool add_special_tokens;
};

static bool read_tokens(struct token_list *tokens, const json_t *value,
                        const struct generation_request *request, const struct served_model *model,
                        const struct prompt_options *options, const struct fields *fields)
{
    if (json_is_array(value))
        return field_token_ids(fields, "prompt", value, model->vocabulary, tokens);
    if (!json_is_string(value))
        return api_error_invalid(fields->failure, "prompt",
                                 "prompt must be a string, a list of token ids, or a list of "
                                 "either; found %s",
                                 json_type_name(value));
    if (json_string_length(value) == 0)
        return api_error_invalid(fields->failure, "prompt", "prompt is empty");
    struct encode_options encoding = {
        .add_special_tokens = options->add_special_tokens,
        .enough_tokens = generation_request_enough_tokens(request, model),
    };
    return tokenizer_encode(model->tokenizer, json_string_value(value), json_string_length(value),
                            &encoding, tokens, &fields->failure->error) ||
           api_error_blame(fields->failure, "prompt");
}

static bool read_prompt(struct prompt *prompt, const json_t *value,
                        const struct generation_request *request, const struct served_model *model,
                        const struct prompt_options *options, const struct fields *fields)
{
    struct error *err = &fields->failure->error;
    if (!read_tokens(&prompt->tokens, value, request, model, options, fields))
        return false;
    size_t whole_count = prompt->tokens.count;
    if (!generation_request_fit_prompt(request, model, prompt, "prompt", fields->failure))
        return false;
    if (!options->echo)
        return true;
    if (json_is_string(value) && prompt->tokens.count == whole_count) {
        buffer_append(&prompt->echo, json_string_value(value), json_string_length(value));
        return buffer_check(&prompt->echo, err);
    }
    return detokenize(model->tokenizer, prompt->tokens.ids, prompt->tokens.count,
                      request->spec.skip_special_tokens, &prompt->echo, err) ||
           api_error_blame(fields->failure, "prompt");
}

static bool read_prompts(struct generation_request *request, const struct served_model *model,
                         const struct prompt_options *options, const struct fields *fields)
{
    const json_t *value = field_value(fields, "prompt");
    const json_t *first = json_array_get(value, 0);
    bool several = json_is_string(first) || json_is_array(first);
    size_t count = several ? json_array_size(value) : 1;
    if (!generation_request_add_prompts(request, model, count, fields->failure))
        return false;
    for (size_t i = 0; i < count; i++) {
        const json_t *item = several ? json_array_get(value, i) : value;
        if (!read_prompt(&request->prompts[i], item, request, model, options, fields))
            return false;
    }
    return true;
}

bool completion_fields_read(struct generation_request *request, const struct served_model *model,
                            const struct fields *fields, bool *echoes_logprobs)
{
    struct request_spec *spec = &request->spec;
    struct prompt_options options = {
        .echo = field_boolean(fields, "echo", false),
        .add_special_tokens = field_boolean(fields, "add_special_tokens", true),
    };
    spec->sampling.top_logprobs = common_fields_count_logprobs(fields, "logprobs");
    *echoes_logprobs = options.echo && spec->sampling.top_logprobs != NO_LOGPROBS;
    if (*echoes_logprobs) {
        spec->score_prompt = true;
        spec->score_alternatives =
            MAX(spec->score_alternatives, (uint32_t)spec->sampling.top_logprobs);
    }
    return sampling_fields_read_lengths(spec, fields, "max_tokens", DEFAULT_MAX_TOKENS,
                                        options.echo || spec->score_prompt ? 0 : 1) &&
           read_prompts(request, model, &options, fields) &&
           output_format_compile(model, fields, NULL, &request->grammar);
}
