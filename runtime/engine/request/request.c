/* Turns a checked spec into a request that owns all its parts. */
#include "runtime/engine/request/request.h"

#include <math.h>
#include <string.h>

#include "runtime/engine/request/stop_matcher.h"

static int compare_tokens(const void *left, const void *right)
{
    int32_t a = *(const int32_t *)left;
    int32_t b = *(const int32_t *)right;
    return (a > b) - (a < b);
}

static bool copy_prompt(struct request *request, const struct request_spec *spec)
{
    size_t bytes = spec->prompt_count * sizeof *spec->prompt;
    request->prompt = malloc(bytes);
    if (!request->prompt)
        return false;
    memcpy(request->prompt, spec->prompt, bytes);
    return true;
}

static bool gather_stop_tokens(struct request *request, const struct request_spec *spec,
                               const struct request_rules *rules)
{
    size_t capacity = spec->stop_token_count + rules->eos_count + 1;
    request->stop_tokens = calloc(capacity, sizeof *request->stop_tokens);
    if (!request->stop_tokens)
        return false;
    for (size_t i = 0; i < spec->stop_token_count; i++)
        request->stop_tokens[request->stop_token_count++] = spec->stop_tokens[i];
    for (uint32_t i = 0; i < rules->eos_count && !spec->ignore_eos; i++)
        request->stop_tokens[request->stop_token_count++] = rules->eos_tokens[i];
    qsort(request->stop_tokens, request->stop_token_count, sizeof(int32_t), compare_tokens);
    return true;
}

/* Keeps the list ascending, with each token once. */
static void set_edit(struct edit_list *list, struct logit_edit edit)
{
    uint32_t low = 0;
    for (uint32_t high = list->count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (list->items[middle].token < edit.token)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == list->count || list->items[low].token != edit.token) {
        memmove(&list->items[low + 1], &list->items[low], (list->count - low) * sizeof edit);
        list->count++;
    }
    list->items[low] = edit;
}

/* The spec's biases, and bans on the first `ban_count` stop tokens. */
static bool build_edits(const struct request *request, const struct request_spec *spec,
                        uint32_t ban_count, struct edit_list *list)
{
    size_t capacity = spec->logit_bias_count + ban_count;
    if (capacity == 0)
        return true;
    list->items = calloc(capacity, sizeof *list->items);
    if (!list->items)
        return false;
    for (size_t i = 0; i < spec->logit_bias_count; i++)
        set_edit(list, spec->logit_bias[i]);
    for (uint32_t i = 0; i < ban_count; i++)
        set_edit(list, (struct logit_edit){request->stop_tokens[i], -INFINITY});
    return true;
}

static bool prepare_edits(struct request *request, const struct request_spec *spec)
{
    if (!build_edits(request, spec, 0, &request->edits))
        return false;
    return spec->min_tokens == 0 ||
           build_edits(request, spec, request->stop_token_count, &request->early_edits);
}

static bool prepare_stop_strings(struct request *request, const struct request_spec *spec)
{
    size_t count = spec->stop_string_count;
    if (count == 0 || request->max_tokens == 0)
        return true;
    request->stop_strings = stop_matcher_new(spec->stop_strings, count);
    request->stop_progress = calloc(request->sequence_count * count, sizeof(uint16_t));
    if (!request->stop_strings || !request->stop_progress)
        return false;
    for (uint32_t choice = 0; choice < request->sequence_count; choice++)
        request->sequences[choice].stop_progress = &request->stop_progress[choice * count];
    return true;
}

/* Scoring takes one sequence however many choices there are, and an empty reply takes none. */
static uint32_t count_sequences(const struct request_spec *spec)
{
    if (spec->max_tokens > 0)
        return spec->choice_count;
    return spec->score_prompt && spec->prompt_count > 1 ? 1 : 0;
}

size_t request_spec_bytes(const struct request_spec *spec)
{
    size_t tokens = spec->prompt_count + spec->stop_token_count;
    size_t edits = spec->logit_bias_count;
    if (spec->min_tokens > 0)
        edits += spec->logit_bias_count + spec->stop_token_count;
    size_t sequence_bytes = sizeof(struct sequence) + spec->stop_string_count * sizeof(uint16_t);
    return sizeof(struct request) + count_sequences(spec) * sequence_bytes +
           tokens * sizeof(int32_t) + edits * sizeof(struct logit_edit) +
           stop_matcher_bytes(spec->stop_strings, spec->stop_string_count) + spec->caller_bytes;
}

static struct request *allocate(const struct request_spec *spec, const struct request_rules *rules)
{
    uint32_t sequence_count = count_sequences(spec);
    struct request *request = malloc(sizeof *request + sequence_count * sizeof(struct sequence));
    if (!request)
        return NULL;
    *request = (struct request){
        .owner = spec->owner,
        .client = spec->client,
        .scope = spec->scope,
        .prompt_count = (uint32_t)spec->prompt_count,
        .score_prompt = spec->score_prompt,
        .sampling = spec->sampling,
        .choice_count = spec->choice_count,
        .max_tokens = MIN(spec->max_tokens, rules->max_context - (uint32_t)spec->prompt_count),
        .min_tokens = spec->min_tokens,
        .include_stop_text = spec->include_stop_text,
        .grammar = spec->grammar,
        .bytes = request_spec_bytes(spec),
        .sequence_count = sequence_count,
    };
    for (size_t i = 0; i < spec->kept_token_count; i++)
        request->kept_tokens[request->kept_token_count++] = spec->kept_tokens[i];
    struct detokenizer detokenizer = detokenizer_start(
        rules->tokenizer, spec->prompt, spec->prompt_count, spec->skip_special_tokens);
    for (uint32_t choice = 0; choice < sequence_count; choice++) {
        request->sequences[choice] =
            (struct sequence){.request = request, .choice = choice, .detokenizer = detokenizer};
    }
    return request;
}

struct request *request_new(const struct request_spec *spec, const struct request_rules *rules,
                            struct error *err)
{
    if (!request_spec_check(spec, rules, err))
        return NULL;
    SCOPED(request) *request = allocate(spec, rules);
    if (!request || !copy_prompt(request, spec) || !gather_stop_tokens(request, spec, rules) ||
        !prepare_edits(request, spec) || !prepare_stop_strings(request, spec)) {
        (void)error_out_of_memory(err);
        return NULL;
    }
    return MOVE(request);
}

void request_free(struct request *request)
{
    if (!request)
        return;
    for (uint32_t choice = 0; choice < request->sequence_count; choice++) {
        token_list_release(&request->sequences[choice].generated);
        buffer_release(&request->sequences[choice].held_text);
    }
    stop_matcher_free(request->stop_strings);
    free(request->stop_progress);
    free(request->stop_tokens);
    free(request->edits.items);
    free(request->early_edits.items);
    free(request->prompt);
    free(request);
}

bool request_stops_at(const struct request *request, int32_t token)
{
    return bsearch(&token, request->stop_tokens, request->stop_token_count, sizeof token,
                   compare_tokens) != NULL;
}

void sequence_copy_tokens(const struct sequence *sequence, uint32_t first, uint32_t count,
                          int32_t *tokens)
{
    const struct request *request = sequence->request;
    for (uint32_t position = first; position < first + count; position++) {
        *tokens++ = position < request->prompt_count
                        ? request->prompt[position]
                        : sequence->generated.ids[position - request->prompt_count];
    }
}
