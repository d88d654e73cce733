#include "server/formats/lookups.h"

#include <inttypes.h>
#include <string.h>

#include "base/arithmetic.h"
#include "runtime/text/tokenizer/detokenizer.h"
#include "server/api/readers/chat_fields.h"
#include "server/api/request/body.h"

static void write_text_or_null(const char *text, struct buffer *out)
{
    if (text)
        json_write_string(out, text, strlen(text));
    else
        buffer_append_string(out, "null");
}

/* Leaves the object open. */
static void begin_card(const struct served_model *model, const char *name, int64_t created,
                       const char *root, struct buffer *out)
{
    buffer_append_string(out, "{\"id\":");
    write_text_or_null(name, out);
    buffer_printf(out,
                  ",\"object\":\"model\",\"created\":%" PRId64
                  ",\"owned_by\":\"bulkhead\",\"max_model_len\":%u,\"root\":",
                  created, model->max_context);
    write_text_or_null(root, out);
}

static void write_model(const struct served_model *model, const char *name, struct buffer *out)
{
    begin_card(model, name, model->created, model->config->model, out);
    buffer_append_byte(out, '}');
}

static void write_adapter(const struct served_model *model, const struct adapter *adapter,
                          struct buffer *out)
{
    begin_card(model, adapter->name, adapter->created, adapter->source, out);
    buffer_append_string(out, ",\"parent\":");
    write_text_or_null(served_name(model->config, 0), out);
    buffer_append_byte(out, '}');
}

struct listing {
    const struct served_model *model;
    struct buffer *out;
};

static void list_adapter(const struct adapter *adapter, void *context)
{
    const struct listing *listing = context;
    buffer_append_byte(listing->out, ',');
    write_adapter(listing->model, adapter, listing->out);
}

bool lookup_models(const struct lookup *lookup, struct buffer *out, struct api_error *failure)
{
    const struct served_model *model = lookup->model;
    buffer_append_string(out, "{\"object\":\"list\",\"data\":[");
    for (size_t i = 0; i < served_name_count(model->config); i++) {
        if (i > 0)
            buffer_append_byte(out, ',');
        write_model(model, served_name(model->config, i), out);
    }
    adapter_catalog_visit(model->adapters, list_adapter, &(struct listing){model, out});
    buffer_append_string(out, "]}");
    return buffer_check(out, &failure->error);
}

bool lookup_model(const struct lookup *lookup, struct buffer *out, struct api_error *failure)
{
    SCOPED(adapter) *adapter = NULL;
    if (!served_model_find(lookup->model, lookup->rest_of_path, &adapter, failure))
        return false;
    if (adapter)
        write_adapter(lookup->model, adapter, out);
    else
        write_model(lookup->model, lookup->rest_of_path, out);
    return buffer_check(out, &failure->error);
}

bool lookup_tokenizer_info(const struct lookup *lookup, struct buffer *out,
                           struct api_error *failure)
{
    static const char *const names[] = {"bos_token", "eos_token", "pad_token"};
    const struct served_model *model = lookup->model;
    const json_t *named_tokens = tokenizer_named_tokens(model->tokenizer);
    buffer_append_byte(out, '{');
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        buffer_printf(out, "\"%s\":", names[i]);
        write_text_or_null(json_string_value(json_member(named_tokens, names[i])), out);
        buffer_append_byte(out, ',');
    }
    buffer_append_string(out, "\"chat_template\":");
    write_text_or_null(model->template ? chat_template_source(model->template, false) : NULL, out);
    buffer_append_byte(out, '}');
    return buffer_check(out, &failure->error);
}

static bool encode(const struct served_model *model, const struct fields *fields,
                   struct token_list *tokens)
{
    if (field_value(fields, "messages")) {
        struct chat_prompt chat = {0};
        bool rendered = chat_fields_render(model, fields, 0, &chat);
        *tokens = chat.tokens;
        return rendered;
    }

    const json_t *prompt = field_of_type(fields, "prompt", JSON_STRING);
    struct encode_options options = {
        .add_special_tokens = field_boolean(fields, "add_special_tokens", true),
    };
    if (!fields_ok(fields))
        return false;
    if (!prompt)
        return api_error_invalid(fields->failure, "prompt", "either prompt or messages is needed");
    return tokenizer_encode(model->tokenizer, json_string_value(prompt), json_string_length(prompt),
                            &options, tokens, &fields->failure->error);
}

bool lookup_tokenize(const struct lookup *lookup, struct buffer *out, struct api_error *failure)
{
    const struct served_model *model = lookup->model;
    SCOPED_JSON *body = body_parse(model, lookup->body->data, lookup->body->length, failure);
    SCOPED_TOKEN_LIST tokens = {0};
    if (!body || !encode(model, &(struct fields){body, failure}, &tokens))
        return false;
    json_decref(MOVE(body)); /* The reply may be several times as long. */
    buffer_printf(out, "{\"count\":%zu,\"max_model_len\":%u,\"tokens\":", tokens.count,
                  model->max_context);
    token_ids_write(&tokens, out);
    buffer_append_byte(out, '}');
    return buffer_check(out, &failure->error);
}

bool lookup_detokenize(const struct lookup *lookup, struct buffer *out, struct api_error *failure)
{
    const struct served_model *model = lookup->model;
    SCOPED_JSON *body = body_parse(model, lookup->body->data, lookup->body->length, failure);
    if (!body)
        return false;
    struct fields fields = {body, failure};
    const json_t *ids = field_of_type(&fields, "tokens", JSON_ARRAY);
    SCOPED_TOKEN_LIST tokens = {0};
    if (!field_token_ids(&fields, "tokens", ids, model->vocabulary, &tokens))
        return false;
    if (!ids)
        return api_error_invalid(failure, "tokens", "tokens is missing");

    SCOPED_BUFFER text = {0};
    if (!detokenize(model->tokenizer, tokens.ids, tokens.count, false, &text, &failure->error))
        return api_error_blame(failure, "tokens");
    buffer_append_string(out, "{\"prompt\":");
    json_write_string(out, buffer_string(&text), text.length);
    buffer_append_byte(out, '}');
    return buffer_check(out, &failure->error);
}
