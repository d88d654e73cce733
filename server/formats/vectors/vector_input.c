#include "server/formats/vectors/vector_input.h"

#include <string.h>

#include "base/allowance.h"
#include "server/api/model/vector_model.h"

static const struct refused_field refused_fields[] = {
    {"messages", .advice = "send texts"},
    {"chat_template", .advice = "start the server with --chat-template"},
    {"padding", .neutral = "do_not_pad", .advice = NULL},
    {"stream", .advice = NULL},
};

static const struct pooling *pooling_of(const struct vector_reader *reader)
{
    return reader->model->vectors->pooling;
}

void vector_reader_release(struct vector_reader *reader)
{
    json_decref(reader->variables);
}

/* sentence-transformers gives every model the first two, empty unless its files say otherwise. */
static bool find_named_prompt(struct vector_reader *reader, const char *field, const char *name)
{
    json_t *prompts = pooling_of(reader)->prompts;
    reader->prompt = json_member(prompts, name);
    if (json_object_get(prompts, name) || strcmp(name, "query") == 0 ||
        strcmp(name, "document") == 0)
        return true;
    SCOPED_BUFFER known = {0};
    const char *key;
    const json_t *prompt;
    json_object_foreach (prompts, key, prompt) {
        if (strcmp(key, "query") != 0 && strcmp(key, "document") != 0)
            buffer_printf(&known, ", %s", key);
    }
    return api_error_invalid(reader->fields->failure, field,
                             "%s is \"%.64s\", but this model's prompts are: query, document%.200s",
                             field, name, buffer_string(&known));
}

static bool read_prompt(struct vector_reader *reader)
{
    const struct fields *fields = reader->fields;
    const char *field = field_value(fields, "prompt_name") ? "prompt_name" : "input_type";
    const json_t *name = field_of_type(fields, field, JSON_STRING);
    const json_t *instruction = field_of_type(fields, "instruction", JSON_STRING);
    if (name && instruction)
        return api_error_invalid(fields->failure, field, "%s and instruction exclude each other",
                                 field);
    reader->prompt = instruction ? instruction : pooling_of(reader)->usual_prompt;
    return fields_ok(fields) &&
           (!name || find_named_prompt(reader, field, json_string_value(name)));
}

static bool add_variables(json_t *variables, const json_t *more)
{
    return !json_is_object(more) || json_object_update(variables, (json_t *)more) == 0;
}

static bool read_variables(struct vector_reader *reader)
{
    const struct fields *fields = reader->fields;
    const json_t *own = field_of_type(fields, "chat_template_kwargs", JSON_OBJECT);
    if (!reader->model->vectors->template) {
        if (json_object_size(own) > 0)
            return api_error_invalid(
                fields->failure, "chat_template_kwargs",
                "chat_template_kwargs is set, but texts go through no template");
        return fields_ok(fields);
    }
    json_t *instruction = (json_t *)field_value(fields, "instruction");
    reader->variables = json_object();
    if (!reader->variables ||
        !add_variables(reader->variables, pooling_of(reader)->template_variables) ||
        !add_variables(reader->variables, reader->model->template_variables) ||
        (instruction && json_object_set(reader->variables, "instruction", instruction) != 0) ||
        !add_variables(reader->variables, own))
        return error_out_of_memory(&fields->failure->error);
    return fields_ok(fields);
}

static bool read_truncation(struct vector_reader *reader)
{
    static const char name[] = "truncate_prompt_tokens";
    const struct fields *fields = reader->fields;
    uint32_t saved_limit = pooling_of(reader)->max_tokens;
    reader->most_tokens = MIN(reader->model->max_context, saved_limit ? saved_limit : UINT32_MAX);
    reader->may_cut = field_is_used(fields, name);
    int64_t most = reader->may_cut ? field_integer(fields, name, -1, -1, INT64_MAX) : -1;
    if (most > 0)
        reader->most_tokens = (uint32_t)MIN(most, reader->most_tokens);
    reader->cuts_start = json_string_is(field_value(fields, "truncation_side"), "left");
    return fields_ok(fields);
}

bool vector_reader_begin(struct vector_reader *reader)
{
    const struct fields *fields = reader->fields;
    reader->request->spec = (struct request_spec){
        .wants_exports = true,
        .choice_count = 1,
        .sampling = {.top_p = 1, .repetition_penalty = 1, .top_logprobs = NO_LOGPROBS},
    };
    reader->request->has_seed = true;
    reader->add_special_tokens =
        field_boolean(fields, "add_special_tokens", !reader->model->vectors->template);
    return fields_refuse(fields, refused_fields, COUNT_OF(refused_fields)) &&
           generation_request_read_handling(reader->request, reader->model, fields) &&
           read_truncation(reader) && read_prompt(reader) && read_variables(reader);
}

bool vector_reader_add_prompts(const struct vector_reader *reader, size_t count, const char *param)
{
    struct api_error *failure = reader->fields->failure;
    uint32_t most = reader->model->config->max_queued_requests;
    if (count > most)
        return api_error_invalid(failure, param,
                                 "there are %zu texts; the limit is %u (--max-queued-requests)",
                                 count, most);
    reader->request->prompts = calloc(count, sizeof *reader->request->prompts);
    if (!reader->request->prompts)
        return error_out_of_memory(&failure->error);
    reader->request->prompt_count = count;
    return true;
}

static struct token_bytes bytes_of(const json_t *string)
{
    return (struct token_bytes){string ? json_string_value(string) : "",
                                json_string_length(string)};
}

static bool add_message(const struct vector_reader *reader, json_t *messages, const char *role,
                        const json_t *text)
{
    json_t *message =
        pooling_of(reader)->has_parts
            ? json_pack("{sss[{sssO}]}", "role", role, "content", "type", "text", "text", text)
            : json_pack("{sssO}", "role", role, "content", text);
    return json_array_append_new(messages, message) == 0;
}

static bool encode_as_messages(const struct vector_reader *reader, const json_t *query,
                               const json_t *text, size_t enough, struct token_list *tokens,
                               struct error *err)
{
    SCOPED_JSON *messages = json_array();
    bool has_prompt = json_string_length(reader->prompt) > 0;
    if (!messages || (has_prompt && !add_message(reader, messages, "system", reader->prompt)) ||
        (query && !add_message(reader, messages, "query", query)) ||
        !add_message(reader, messages, query ? "document" : "user", text))
        return error_out_of_memory(err);
    struct chat chat = {
        .messages = messages,
        .variables = reader->variables,
        .add_generation_prompt =
            json_is_true(json_member(reader->variables, "add_generation_prompt")),
        .add_special_tokens = reader->add_special_tokens,
        .enough_tokens = enough,
    };
    struct chat_prompt prompt = {0};
    bool encoded = chat_template_apply(reader->model->vectors->template, &chat, &prompt, err);
    *tokens = prompt.tokens;
    return encoded;
}

/* `tokens` starts empty. `enough` is as in encode_options. */
static bool encode(const struct vector_reader *reader, const json_t *query, const json_t *text,
                   size_t enough, struct token_list *tokens, struct error *err)
{
    if (reader->model->vectors->template)
        return encode_as_messages(reader, query, text, enough, tokens, err);
    bool is_pair = query && !pooling_of(reader)->joins_pairs;
    const json_t *pieces[] = {reader->prompt, query, is_pair ? NULL : text};
    SCOPED_BUFFER joined = {0};
    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        buffer_append(&joined, bytes_of(pieces[i]).data, bytes_of(pieces[i]).length);
    if (!buffer_check(&joined, err))
        return false;
    const struct tokenizer *tokenizer = reader->model->tokenizer;
    struct encode_options options = {reader->add_special_tokens, .enough_tokens = enough};
    struct token_bytes first = {buffer_string(&joined), joined.length};
    return is_pair ? tokenizer_encode_pair(tokenizer, first, bytes_of(text), &options, tokens, err)
                   : tokenizer_encode(tokenizer, first.data, first.length, &options, tokens, err);
}

/* The tokens around a text, which a cut must leave: special ones, the template's and the query. */
struct surroundings {
    struct token_list tokens; /* With a stand-in for the text. */
    size_t before;
    size_t after;
};

/* They are what two different texts have in common. */
static bool find_surroundings(const struct vector_reader *reader, const json_t *query,
                              struct surroundings *found, struct error *err)
{
    SCOPED_JSON *one = json_string("1");
    SCOPED_JSON *two = json_string("2");
    SCOPED_TOKEN_LIST other = {0};
    const struct token_list *own = &found->tokens;
    size_t enough = 2 * (size_t)reader->most_tokens;
    if (!one || !two)
        return error_out_of_memory(err);
    if (!encode(reader, query, one, enough, &found->tokens, err) ||
        !encode(reader, query, two, enough, &other, err))
        return false;
    size_t shorter = MIN(own->count, other.count);
    while (found->before < shorter && own->ids[found->before] == other.ids[found->before])
        found->before++;
    while (found->before + found->after < shorter &&
           own->ids[own->count - 1 - found->after] == other.ids[other.count - 1 - found->after])
        found->after++;
    return true;
}

static bool append_run(struct token_list *to, const struct token_list *from, size_t first,
                       size_t count, struct error *err)
{
    return count == 0 || token_list_extend(to, &from->ids[first], count, err);
}

/* Into a new list, since the memory of what is cut off would not count against the queue. */
static bool cut(const struct vector_reader *reader, const struct surroundings *kept,
                struct token_list *tokens, struct error *err)
{
    size_t most = reader->most_tokens;
    if (kept->before + kept->after >= most)
        return error_set(err, ERROR_CONTEXT_LENGTH,
                         "nothing of it would be left in %zu tokens beside the prompt, any query "
                         "and the special tokens",
                         most);
    SCOPED_TOKEN_LIST whole = *tokens;
    *tokens = (struct token_list){0};
    if (reader->cuts_start)
        return append_run(tokens, &kept->tokens, 0, kept->before, err) &&
               append_run(tokens, &whole, whole.count - (most - kept->before), most - kept->before,
                          err);
    return append_run(tokens, &whole, 0, most - kept->after, err) &&
           append_run(tokens, &kept->tokens, kept->tokens.count - kept->after, kept->after, err);
}

static bool check_length(const struct vector_reader *reader, size_t count, bool is_whole,
                         struct error *err)
{
    if (count == 0)
        return error_set(err, ERROR_INVALID, "it is empty");
    if (count <= reader->most_tokens || reader->may_cut)
        return true;
    return error_set(err, ERROR_CONTEXT_LENGTH,
                     "this model's maximum context length is %u tokens, but the input has %zu%s; "
                     "truncate_prompt_tokens: -1 would cut it",
                     reader->most_tokens, count, is_whole ? "" : " or more");
}

/* As sentence-transformers counts them: the prompt alone, less a last token that is special. */
static bool count_skipped(const struct vector_reader *reader, uint32_t *count, struct error *err)
{
    *count = 0;
    if (!pooling_of(reader)->skips_prompt || reader->model->vectors->template ||
        json_string_length(reader->prompt) == 0)
        return true;
    SCOPED_TOKEN_LIST tokens = {0};
    if (!encode(reader, NULL, NULL, reader->most_tokens, &tokens, err))
        return false;
    if (tokens.count > 0)
        *count = (uint32_t)tokens.count -
                 tokenizer_is_control(reader->model->tokenizer, tokens.ids[tokens.count - 1]);
    return true;
}

static bool choose_pooled(const struct vector_reader *reader, struct prompt *prompt,
                          uint32_t skipped, struct error *err)
{
    uint32_t count = (uint32_t)prompt->tokens.count;
    enum pooling_mode mode = pooling_of(reader)->mode;
    if (skipped >= count)
        return error_set(err, ERROR_INVALID,
                         "it has no token beside the prompt, which is not pooled");
    /* No token sees a later one. */
    if (mode == POOL_FIRST) {
        prompt->unread_tokens = count - (skipped + 1);
        prompt->tokens.count = skipped + 1;
    }
    prompt->first_exported = mode == POOL_LAST ? count - 1 : skipped;
    return true;
}

static bool read_text(const struct vector_reader *reader, struct prompt *prompt,
                      const json_t *query, const json_t *text, struct error *err)
{
    struct token_list *tokens = &prompt->tokens;
    size_t enough = reader->may_cut && reader->cuts_start ? 0 : 2 * (size_t)reader->most_tokens + 1;
    if (!allowance_check(err) || !encode(reader, query, text, enough, tokens, err) ||
        !check_length(reader, tokens->count, enough == 0 || tokens->count < enough, err))
        return false;
    if (tokens->count > reader->most_tokens) {
        struct surroundings kept = {0};
        bool is_cut =
            find_surroundings(reader, query, &kept, err) && cut(reader, &kept, tokens, err);
        token_list_release(&kept.tokens);
        if (!is_cut)
            return false;
    }
    uint32_t skipped;
    return count_skipped(reader, &skipped, err) && choose_pooled(reader, prompt, skipped, err);
}

static bool blame(const struct vector_reader *reader, size_t index, const char *param)
{
    struct api_error *failure = reader->fields->failure;
    if (reader->request->prompt_count > 1)
        error_write_prefix(&failure->error, "%s[%zu]", param, index);
    else
        error_write_prefix(&failure->error, "%s", param);
    return api_error_blame(failure, param);
}

bool vector_reader_read_text(const struct vector_reader *reader, size_t index, const json_t *query,
                             const json_t *text, const char *param)
{
    struct prompt *prompt = &reader->request->prompts[index];
    return read_text(reader, prompt, query, text, &reader->fields->failure->error) ||
           blame(reader, index, param);
}

bool vector_reader_read_ids(const struct vector_reader *reader, size_t index, const json_t *ids,
                            const char *param)
{
    struct prompt *prompt = &reader->request->prompts[index];
    struct token_list *tokens = &prompt->tokens;
    struct error *err = &reader->fields->failure->error;
    if (reader->prompt && reader->prompt != pooling_of(reader)->usual_prompt)
        return api_error_invalid(reader->fields->failure, param,
                                 "token ids are taken as they are, so no prompt can be added");
    if (!field_token_ids(reader->fields, param, ids, reader->model->vocabulary, tokens))
        return false;
    bool is_read = check_length(reader, tokens->count, true, err) &&
                   (tokens->count <= reader->most_tokens ||
                    cut(reader, &(struct surroundings){0}, tokens, err)) &&
                   choose_pooled(reader, prompt, 0, err);
    return is_read || blame(reader, index, param);
}
