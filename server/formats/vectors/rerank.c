#include "server/formats/vectors/rerank.h"

#include "server/formats/openai_error.h"
#include "server/formats/vectors/common.h"
#include "server/formats/vectors/pairs.h"

struct ranking {
    struct pairs pairs;
    size_t top_count; /* 0 is all. */
    bool returns_documents;
};

struct result {
    float score;
    size_t index;
};

static bool read_ranking(struct generation_request *request, const struct served_model *model,
                         const struct fields *fields)
{
    struct ranking *ranking = request->format_state;
    ranking->top_count = (size_t)field_integer(fields, "top_n", 0, 0, INT64_MAX);
    ranking->returns_documents = field_boolean(fields, "return_documents", true);
    if (fields_ok(fields) && json_is_array(field_value(fields, "query")))
        return api_error_invalid(fields->failure, "query", "query must be one text, not a list");
    return pairs_read(request, model, fields, "query", "documents", ranking->returns_documents);
}

/* Ties go to the earlier document. */
static int compare_results(const void *left, const void *right)
{
    const struct result *a = left;
    const struct result *b = right;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static void write_result(struct reply *reply, const struct result *result, struct buffer *out)
{
    const struct ranking *ranking = reply->request->format_state;
    buffer_printf(out, "{\"index\":%zu,\"relevance_score\":", result->index);
    vectors_spell_float(result->score, out);
    if (ranking->returns_documents) {
        buffer_append_string(out, ",\"document\":{\"text\":\"");
        rope_append_shared(reply->output, reply->request->prompts[result->index].spelt_echo);
        buffer_append_string(out, "\"}");
    }
    buffer_append_byte(out, '}');
}

static void write_ranking(struct reply *reply, struct buffer *out)
{
    const struct ranking *ranking = reply->request->format_state;
    size_t count = ranking->pairs.count;
    SCOPED_MEMORY struct result *results = calloc(count, sizeof *results);
    out->failed |= !results;
    if (!results)
        return;
    for (size_t i = 0; i < count; i++)
        results[i] = (struct result){pairs_score(reply, i), i};
    qsort(results, count, sizeof *results, compare_results);

    vectors_open_reply(reply, "rerank-", "results", out);
    for (size_t i = 0; i < count && (ranking->top_count == 0 || i < ranking->top_count); i++) {
        if (i > 0)
            buffer_append_byte(out, ',');
        write_result(reply, &results[i], out);
    }
    vectors_close_reply(reply, out);
}

const struct wire_format rerank_format = {
    .read = read_ranking,
    .state_size = sizeof(struct ranking),
    .release = pairs_release,
    .begin = pairs_begin,
    .add = pairs_add,
    .end = write_ranking,
    .fail = openai_error_fail,
    .pools = true,
    .compares_prompts = true,
};

/* The first of the names that the request has, or else the first. */
static const char *name_in_use(const struct fields *fields, const char *const *names)
{
    for (const char *const *name = names; *name; name++) {
        if (field_value(fields, *name))
            return *name;
    }
    return names[0];
}

static bool read_scores(struct generation_request *request, const struct served_model *model,
                        const struct fields *fields)
{
    static const char *const queries[] = {"queries", "text_1", "data_1", NULL};
    static const char *const documents[] = {"documents", "items", "text_2", "data_2", NULL};
    return pairs_read(request, model, fields, name_in_use(fields, queries),
                      name_in_use(fields, documents), false);
}

static void write_scores(struct reply *reply, struct buffer *out)
{
    const struct pairs *pairs = reply->request->format_state;
    vectors_open_reply(reply, "score-", "data", out);
    for (size_t i = 0; i < pairs->count; i++) {
        buffer_printf(out, "%s{\"object\":\"score\",\"index\":%zu,\"score\":", i > 0 ? "," : "", i);
        vectors_spell_float(pairs_score(reply, i), out);
        buffer_append_byte(out, '}');
    }
    vectors_close_reply(reply, out);
}

const struct wire_format score_format = {
    .read = read_scores,
    .state_size = sizeof(struct pairs),
    .release = pairs_release,
    .begin = pairs_begin,
    .add = pairs_add,
    .end = write_scores,
    .fail = openai_error_fail,
    .pools = true,
    .compares_prompts = true,
};
