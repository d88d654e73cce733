#include "server/formats/translation/settings.h"

#include <string.h>

#include "base/arithmetic.h"
#include "server/api/readers/sampling_fields.h"
#include "server/formats/common_fields.h"

/* Other routes' names for the field `own`. */
static bool refuse_synonyms(const struct fields *fields, const char *own,
                            const char *const *synonyms)
{
    for (; *synonyms; synonyms++) {
        if (strcmp(*synonyms, own) != 0 && field_value(fields, *synonyms))
            return api_error_invalid(fields->failure, *synonyms, "%s is called %s on this route",
                                     *synonyms, own);
    }
    return true;
}

bool settings_read(struct generation_request *request, const struct served_model *model,
                   const struct fields *fields, const struct setting_names *names)
{
    static const char advice[] = "use /v1/chat/completions";
    static const struct refused_field chat_only[] = {
        {"echo", .advice = NULL},
        {"logprobs", .advice = advice},
        {"top_logprobs", .advice = advice},
        {"prompt_logprobs", .advice = advice},
        {"repetition_detection", .advice = advice},
        {"return_prompt_text", .advice = advice},
        {"return_token_ids", .advice = advice},
    };
    static const char *const limits[] = {"max_tokens", "max_completion_tokens", "max_output_tokens",
                                         NULL};
    static const char *const stops[] = {"stop", "stop_sequences", NULL};
    if (!refuse_synonyms(fields, names->max_tokens, limits) ||
        !refuse_synonyms(fields, names->stop, stops) ||
        !fields_refuse(fields, chat_only, COUNT_OF(chat_only)) ||
        !common_fields_read_drawing(request, model, names->stop, fields))
        return false;
    if (request->spec.choice_count > 1)
        return api_error_set(fields->failure, ERROR_UNSUPPORTED, "n",
                             "n above 1 is not supported; %s", advice);
    request->stream = field_boolean(fields, "stream", false);
    return sampling_fields_read_lengths(&request->spec, fields, names->max_tokens, INT32_MAX, 1);
}
