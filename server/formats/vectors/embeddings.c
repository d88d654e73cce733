#include "server/formats/vectors/embeddings.h"

#include "base/base64.h"
#include "server/api/model/vector_model.h"
#include "server/formats/openai_error.h"
#include "server/formats/vectors/common.h"
#include "server/formats/vectors/vector_input.h"
#include "server/formats/vectors/vector_math.h"

enum {
    PART_EMBEDDING
};

struct state {
    uint32_t dimensions;
    bool normalizes;
    bool is_base64;
};

static const struct refused_field refused_fields[] = {
    {"embed_dtype", .neutral = "float32", .advice = "vectors are float32"},
};

static bool read_encoding(struct state *state, const struct fields *fields)
{
    const json_t *format = field_of_type(fields, "encoding_format", JSON_STRING);
    state->is_base64 = json_string_is(format, "base64");
    if (format && !state->is_base64 && !json_string_is(format, "float"))
        return api_error_invalid(fields->failure, "encoding_format",
                                 "encoding_format must be float or base64");
    const json_t *order = field_of_type(fields, "endianness", JSON_STRING);
    if (order && !json_string_is(order, "native") && !json_string_is(order, "little"))
        return api_error_invalid(fields->failure, "endianness",
                                 "endianness must be native or little");
    return fields_refuse(fields, refused_fields, COUNT_OF(refused_fields));
}

static bool read_shape(struct state *state, const struct pooling *pooling,
                       const struct fields *fields)
{
    state->normalizes = field_boolean(fields, "use_activation",
                                      field_boolean(fields, "normalize", pooling->activates));
    int64_t dimensions =
        field_integer(fields, "dimensions", pooling->dimensions, 1, pooling->width);
    state->dimensions = (uint32_t)dimensions;
    if (!fields_ok(fields) || !field_value(fields, "dimensions"))
        return fields_ok(fields);
    return pooling_check_dimensions(pooling, dimensions, &fields->failure->error) ||
           api_error_blame(fields->failure, "dimensions");
}

static bool read_input(const struct vector_reader *reader, size_t index, const json_t *value)
{
    if (json_is_array(value))
        return vector_reader_read_ids(reader, index, value, "input");
    if (json_is_string(value))
        return vector_reader_read_text(reader, index, NULL, value, "input");
    return api_error_invalid(reader->fields->failure, "input",
                             "input must be a string, a list of token ids, or a list of either; "
                             "found %s",
                             json_type_name(value));
}

static bool read_inputs(const struct vector_reader *reader)
{
    const json_t *value = field_value(reader->fields, "input");
    const json_t *first = json_array_get(value, 0);
    bool several = first && !json_is_number(first);
    size_t count = several ? json_array_size(value) : 1;
    if (!vector_reader_add_prompts(reader, count, "input"))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!read_input(reader, i, several ? json_array_get(value, i) : value))
            return false;
    }
    return true;
}

static bool read_request(struct generation_request *request, const struct served_model *model,
                         const struct fields *fields)
{
    if (model->vectors->head)
        return api_error_invalid(fields->failure, NULL,
                                 "this model is a reranker; use /v1/rerank, or start the server "
                                 "with --convert embed");
    SCOPED_VECTOR_READER reader = {request, model, .fields = fields};
    return read_encoding(request->format_state, fields) &&
           read_shape(request->format_state, model->vectors->pooling, fields) &&
           vector_reader_begin(&reader) && read_inputs(&reader);
}

/* The vector is cut to its dimensions first, and then scaled. */
static void add(struct reply *reply, const struct reply_item *item, struct buffer *out)
{
    (void)out;
    const struct state *state = reply->request->format_state;
    double length = state->normalizes ? vector_length(item->vector, state->dimensions) : 1;
    SCOPED_BUFFER floats = {0};
    for (uint32_t i = 0; i < state->dimensions; i++) {
        float value = (float)(item->vector[i] / length);
        if (state->is_base64)
            buffer_append(&floats, &value, sizeof value);
        else
            vectors_spell_float(value, answer_next_element(item->answer, PART_EMBEDDING));
    }
    struct buffer *text = &item->answer->parts[PART_EMBEDDING].recent.bytes;
    text->failed |= floats.failed;
    base64_append(text, floats.data, floats.length);
}

static void end(struct reply *reply, struct buffer *out)
{
    const struct state *state = reply->request->format_state;
    vectors_open_reply(reply, "embd-", "data", out);
    for (size_t i = 0; i < reply->answer_count; i++) {
        buffer_printf(out, "%s{\"object\":\"embedding\",\"index\":%zu,\"embedding\":%s",
                      i > 0 ? "," : "", i, state->is_base64 ? "\"" : "[");
        answer_write_part(&reply->answers[i], PART_EMBEDDING, reply->output);
        buffer_append_string(out, state->is_base64 ? "\"}" : "]}");
    }
    vectors_close_reply(reply, out);
}

const struct wire_format embeddings_format = {
    .read = read_request,
    .state_size = sizeof(struct state),
    .add = add,
    .end = end,
    .fail = openai_error_fail,
    .pools = true,
};
