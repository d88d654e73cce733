#include "server/formats/vectors/pairs.h"

#include <float.h>
#include <string.h>

#include "runtime/text/tokenizer/detokenizer.h"
#include "server/api/model/vector_model.h"
#include "server/formats/vectors/vector_input.h"
#include "server/formats/vectors/vector_math.h"

/* The queries or the documents: one text, or a list. */
struct side {
    const char *name;
    const json_t *value;
    size_t count;
    size_t most_tokens; /* Of each. 0 is no limit. */
};

static bool read_side(struct side *side, const struct fields *fields, const char *name,
                      const char *limit_name)
{
    const json_t *value = field_value(fields, name);
    *side = (struct side){name, value, json_is_array(value) ? json_array_size(value) : 1,
                          (size_t)field_integer(fields, limit_name, 0, 0, INT32_MAX)};
    if (fields_ok(fields) && (!value || side->count == 0))
        return api_error_invalid(fields->failure, name, "%s is %s", name,
                                 value ? "empty" : "missing");
    return fields_ok(fields);
}

/* Cohere's and Jina's clients may send {"text": ...}. */
static const json_t *text_of(const struct side *side, size_t index, struct api_error *failure)
{
    const json_t *item =
        json_is_array(side->value) ? json_array_get(side->value, index) : side->value;
    const json_t *text = json_object_size(item) == 1 ? json_member(item, "text") : item;
    if (json_is_string(text))
        return text;
    api_error_write(failure, ERROR_INVALID, side->name,
                    "%s must hold strings, or objects with a text alone; found %s", side->name,
                    json_type_name(item));
    return NULL;
}

static json_t *shorten(const json_t *text, size_t most_tokens, const struct tokenizer *tokenizer,
                       struct error *err)
{
    SCOPED_TOKEN_LIST tokens = {0};
    struct encode_options options = {.enough_tokens = 2 * most_tokens + 1};
    if (most_tokens > 0 && !tokenizer_encode(tokenizer, json_string_value(text),
                                             json_string_length(text), &options, &tokens, err))
        return NULL;
    if (tokens.count <= most_tokens)
        return json_incref((json_t *)text);
    SCOPED_BUFFER kept = {0};
    if (!detokenize(tokenizer, tokens.ids, most_tokens, false, &kept, err))
        return NULL;
    json_t *shorter = json_stringn_nocheck(buffer_string(&kept), kept.length);
    if (!shorter)
        error_out_of_memory(err);
    return shorter;
}

static json_t *take_text(const struct vector_reader *reader, const struct side *side, size_t index)
{
    struct api_error *failure = reader->fields->failure;
    const json_t *text = text_of(side, index, failure);
    return text ? shorten(text, side->most_tokens, reader->model->tokenizer, &failure->error)
                : NULL;
}

static bool read_joined(const struct vector_reader *reader, const struct side *queries,
                        const struct side *documents)
{
    if (!vector_reader_add_prompts(reader, documents->count, documents->name))
        return false;
    SCOPED_JSON *query = NULL;
    for (size_t i = 0; i < documents->count; i++) {
        if (i < queries->count) {
            json_decref(query);
            query = take_text(reader, queries, i);
        }
        SCOPED_JSON *document = query ? take_text(reader, documents, i) : NULL;
        if (!document || !vector_reader_read_text(reader, i, query, document, documents->name))
            return false;
    }
    return true;
}

static bool read_apart(const struct vector_reader *reader, const struct side *side,
                       size_t first_prompt)
{
    for (size_t i = 0; i < side->count; i++) {
        SCOPED_JSON *text = take_text(reader, side, i);
        if (!text || !vector_reader_read_text(reader, first_prompt + i, NULL, text, side->name))
            return false;
    }
    return true;
}

static bool echo_documents(struct generation_request *request, const struct side *documents,
                           struct api_error *failure)
{
    for (size_t i = 0; i < documents->count; i++) {
        const json_t *text = text_of(documents, i, failure);
        struct buffer *echo = &request->prompts[i].echo;
        buffer_append(echo, json_string_value(text), json_string_length(text));
        if (!buffer_check(echo, &failure->error))
            return false;
    }
    return true;
}

static size_t values_of_prompt(const struct vector_model *model)
{
    return model->head ? 1 : model->pooling->dimensions;
}

bool pairs_read(struct generation_request *request, const struct served_model *model,
                const struct fields *fields, const char *queries_name, const char *documents_name,
                bool echoes)
{
    struct pairs *pairs = request->format_state;
    SCOPED_VECTOR_READER reader = {request, model, .fields = fields};
    struct side queries;
    struct side documents;
    pairs->activates = field_boolean(fields, "use_activation", model->vectors->pooling->activates);
    if (!vector_reader_begin(&reader) ||
        !read_side(&queries, fields, queries_name, "max_tokens_per_query") ||
        !read_side(&documents, fields, documents_name, "max_tokens_per_doc"))
        return false;
    if (queries.count != 1 && queries.count != documents.count)
        return api_error_invalid(
            fields->failure, queries_name,
            "%s must have one text, or as many as %s, but it has %zu and not %zu", queries_name,
            documents_name, queries.count, documents.count);
    pairs->count = documents.count;
    pairs->query_count = queries.count;
    request->format_bytes = values_of_prompt(model->vectors) * sizeof *pairs->values;
    bool is_read =
        model->vectors->head
            ? read_joined(&reader, &queries, &documents)
            : vector_reader_add_prompts(&reader, documents.count + queries.count, documents_name) &&
                  read_apart(&reader, &documents, 0) &&
                  read_apart(&reader, &queries, documents.count);
    return is_read && (!echoes || echo_documents(request, &documents, fields->failure));
}

bool pairs_begin(struct reply *reply, struct buffer *out)
{
    (void)out;
    struct pairs *pairs = reply->request->format_state;
    pairs->values = calloc(reply->answer_count * values_of_prompt(reply->model->vectors),
                           sizeof *pairs->values);
    return pairs->values != NULL;
}

static float *values_at(const struct reply *reply, size_t prompt)
{
    const struct pairs *pairs = reply->request->format_state;
    return pairs->values + prompt * values_of_prompt(reply->model->vectors);
}

void pairs_add(struct reply *reply, const struct reply_item *item, struct buffer *out)
{
    (void)out;
    const struct pairs *pairs = reply->request->format_state;
    const struct vector_model *model = reply->model->vectors;
    float *values = values_at(reply, item->answer->prompt);
    if (!model->head) {
        memcpy(values, item->vector, values_of_prompt(model) * sizeof *values);
        return;
    }
    double logit = fmin(fmax(score_head_apply(model->head, item->vector), -FLT_MAX), FLT_MAX);
    *values = (float)(pairs->activates ? 1 / (1 + exp(-logit)) : logit);
}

float pairs_score(const struct reply *reply, size_t index)
{
    const struct pairs *pairs = reply->request->format_state;
    const struct vector_model *model = reply->model->vectors;
    if (model->head)
        return *values_at(reply, index);
    const float *query = values_at(reply, pairs->count + index % pairs->query_count);
    return (float)vector_cosine(query, values_at(reply, index), model->pooling->dimensions);
}

void pairs_release(void *state)
{
    free(((struct pairs *)state)->values);
}
