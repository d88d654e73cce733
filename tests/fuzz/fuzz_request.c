/* Reads the input as the body of each POST route. Whatever comes of it, reply or error, must be
 * JSON. */
#include <stdlib.h>
#include <string.h>

#include "base/allowance.h"
#include "server/api/model/vector_model.h"
#include "server/formats/chat.h"
#include "server/formats/completions.h"
#include "server/formats/envelope.h"
#include "server/formats/lookups.h"
#include "server/formats/messages/messages.h"
#include "server/formats/openai_error.h"
#include "server/formats/responses/responses.h"
#include "server/formats/tokens.h"
#include "server/formats/vectors/embeddings.h"
#include "server/formats/vectors/rerank.h"

enum {
    EOS = 256,
    WIDTH = 8,
    VOCABULARY = 260, /* Beyond the tokenizer's, as in many models. */
};

static const char template[] = "{{ tools | tojson }}{% for message in messages %}{{ message.role }}"
                               "{{ message.content }}{{ message.tool_calls }}</s>{% endfor %}"
                               "{% if enable_thinking %}<think>{% endif %}";

static void require(bool condition)
{
    if (!condition)
        abort();
}

static struct tokenizer *make_tokenizer(struct error *err)
{
    SCOPED_BUFFER text = {0};
    buffer_printf(&text,
                  "{\"added_tokens\":[{\"id\":%d,\"content\":\"</s>\",\"special\":true}],"
                  "\"decoder\":{\"type\":\"ByteFallback\"},"
                  "\"model\":{\"type\":\"BPE\",\"byte_fallback\":true,\"merges\":[],\"vocab\":{",
                  EOS);
    for (int byte = 0; byte < 256; byte++)
        buffer_printf(&text, "\"<0x%02X>\":%d,", byte, byte);
    buffer_printf(&text, "\"</s>\":%d}}}", EOS);
    return tokenizer_parse(text.data, text.length, NULL, err);
}

static const struct served_model *the_model(void)
{
    static struct config config;
    static struct model_description description = {
        .generation = {.temperature = 1, .top_p = 1, .repetition_penalty = 1},
    };
    static struct served_model model = {
        .config = &config,
        .description = &description,
        .vocabulary = VOCABULARY,
        .max_context = 2048,
    };
    if (model.tokenizer)
        return &model;

    struct error err;
    config = config_defaults();
    config.model = "model";
    config.max_choices = 8;
    model.adapters = adapter_catalog_new(&config, &description, &err);
    model.tokenizer = make_tokenizer(&err);
    require(model.adapters && model.tokenizer);
    model.grammar_vocabulary =
        grammar_vocabulary_new(model.tokenizer, VOCABULARY, &(int32_t){EOS}, 1, &err);
    model.template = chat_template_load(".", template, model.tokenizer, &err);
    require(model.grammar_vocabulary && model.template);
    model.reply_format =
        reply_format_detect(template, CONFIG_TOOL_PARSER_AUTO, NULL, model.tokenizer);
    return &model;
}

/* An embedding model that takes texts as they are, or a reranker with a template. */
static const struct served_model *the_pooling_model(bool reranks)
{
    static const struct pooling pooling = {POOL_MEAN,      .skips_prompt = true, .activates = true,
                                           .width = WIDTH, .dimensions = WIDTH,  .max_tokens = 200};
    static const struct architecture architecture = {.hidden = WIDTH, .dummy_deviation = 1};
    static struct vector_model vectors[] = {{.pooling = &pooling}, {.pooling = &pooling}};
    static struct served_model models[2];
    struct served_model *model = &models[reranks];
    if (model->tokenizer)
        return model;
    *model = *the_model();
    model->vectors = &vectors[reranks];
    if (reranks) {
        struct error err;
        vectors[1].template = chat_template_load_verbatim(".", template, model->tokenizer, &err);
        vectors[1].head = score_head_read(&architecture, NULL, NULL, 0, &err);
        require(vectors[1].template && vectors[1].head);
    }
    return model;
}

static void require_json(const struct buffer *text)
{
    SCOPED_JSON *value = json_loadb(text->data, text->length, JSON_ALLOW_NUL, NULL);
    require(json_is_object(value));
}

static void require_refusal(const struct wire_format *format, const struct api_error *failure)
{
    SCOPED_BUFFER out = {0};
    format->fail(failure, NULL, &out);
    require(api_error_status(failure) / 100 == 4);
    require_json(&out);
}

static struct buffer read_whole(struct rope *rope)
{
    struct buffer whole = {0};
    require(!rope->bytes.failed);
    for (char *next = buffer_extend(&whole, rope_length(rope)); rope_length(rope) > 0;) {
        struct shared_buffer *spent;
        size_t length = rope_length(rope);
        require(rope_read(rope, next, &length, &spent, &(struct error){0}));
        next += length;
        shared_buffer_let_go(spent);
    }
    return whole;
}

/* Gives each choice one token, as the engine would. */
static void write_reply(struct generation_request *request)
{
    struct error err;
    SCOPED_ROPE out = {0};
    struct output_result result = {.top_count = MAX_TOP_LOGPROBS,
                                   .top = {{EOS, 0}, {VOCABULARY - 1, 0}, {0xE2, 0}}};
    for (int32_t i = 3; i < MAX_TOP_LOGPROBS; i++)
        result.top[i].token = i;
    bool with_logprobs = request->spec.sampling.top_logprobs != NO_LOGPROBS;
    request->stream = false;
    struct envelope *envelope = request->format_state;
    envelope->options.tokens_as_ids = true; /* jansson cannot read back a NUL in a key. */
    struct reply *reply = reply_new(the_model(), request, "id", &out.bytes, &err);
    require(reply);

    for (size_t prompt = 0; prompt < request->prompt_count; prompt++) {
        struct event event = {.kind = EVENT_SCORE, .logprobs = &result};
        size_t scored = request->spec.score_prompt ? request->prompts[prompt].tokens.count : 0;
        for (event.position = 1; event.position < scored; event.position++)
            require(reply_add(reply, prompt, &event, NULL, &err));
        event.kind = EVENT_TOKEN;
        event.logprobs = with_logprobs ? &result : NULL;
        event.token = '"';
        event.text = "\"";
        event.text_length = 1;
        event.finish = FINISH_LENGTH;
        for (event.choice = 0; event.choice < request->spec.choice_count; event.choice++)
            require(reply_add(reply, prompt, &event, NULL, &err));
    }
    reply_end(reply, &out);
    reply_free(reply);
    SCOPED_BUFFER body = read_whole(&out);
    require_json(&body);
}

/* Gives the one answer a block of each kind, as a stream if the body asked for one. */
static void write_blocks(struct generation_request *request)
{
    static const char text[] = "<think>a</think>b<tool_call>{\"name\":\"f\",\"arguments\":{}}"
                               "</tool_call><tool_call>{\"name\":\"n__f\",\"arguments\":{\"";
    struct event event = {
        .kind = EVENT_TOKEN, .finish = FINISH_LENGTH, .text = text, .text_length = strlen(text)};
    struct error err;
    SCOPED_ROPE out = {0};
    struct reply *reply = reply_new(the_model(), request, "id", &out.bytes, &err);
    require(reply && reply_add(reply, 0, &event, request->stream ? &out : NULL, &err));
    reply_end(reply, &out);
    reply_free(reply);
    if (!request->stream)
        require_json(&out.bytes);
    for (char *line = out.bytes.data; (line = strstr(line, "\ndata: "));) {
        line += strlen("\ndata: ");
        require_json(&(struct buffer){.data = line, .length = strcspn(line, "\n")});
    }
}

static void try_generation(const struct wire_format *format,
                           void (*write)(struct generation_request *), const struct buffer *body)
{
    struct api_error failure = {0};
    struct allowance allowance;
    allowance_begin(&allowance, NULL);
    SCOPED(generation_request) *request =
        generation_request_parse(the_model(), format, body->data, body->length, &failure);
    allowance_end();
    if (request)
        write(request);
    else
        require_refusal(format, &failure);
}

static void try_vectors(const struct served_model *model, const struct wire_format *format,
                        const struct buffer *body)
{
    struct api_error failure = {0};
    struct allowance allowance;
    allowance_begin(&allowance, NULL);
    SCOPED(generation_request) *request =
        generation_request_parse(model, format, body->data, body->length, &failure);
    allowance_end();
    if (!request) {
        require_refusal(format, &failure);
        return;
    }
    static const float vector[WIDTH] = {0, -1, 1e30F, 1e-30F};
    struct event event = {.kind = EVENT_VECTOR, .exports = vector, .export_count = WIDTH};
    SCOPED_ROPE out = {0};
    struct reply *reply = reply_new(model, request, "id", &out.bytes, &failure.error);
    for (size_t i = 0; i < request->prompt_count; i++) {
        const struct prompt *prompt = &request->prompts[i];
        require(prompt->first_exported < prompt->tokens.count &&
                prompt->tokens.count <= model->vectors->pooling->max_tokens);
        require(reply && reply_add(reply, i, &event, NULL, &failure.error));
    }
    reply_end(reply, &out);
    reply_free(reply);
    SCOPED_BUFFER whole = read_whole(&out);
    require_json(&whole);
}

static void try_lookup(lookup_function *answer, const struct buffer *body)
{
    struct api_error failure = {0};
    SCOPED_BUFFER out = {0};
    struct allowance allowance;
    allowance_begin(&allowance, NULL);
    bool answered = answer(&(struct lookup){the_model(), "", body}, &out, &failure);
    allowance_end();
    if (answered)
        require_json(&out);
    else
        require_refusal(&openai_error_format, &failure);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct buffer body = {.data = (char *)data, .length = size};
    try_generation(&completions_format, write_reply, &body);
    try_generation(&chat_format, write_reply, &body);
    try_generation(&tokens_format, write_reply, &body);
    try_generation(&responses_format, write_blocks, &body);
    try_generation(&messages_format, write_blocks, &body);
    try_vectors(the_pooling_model(false), &embeddings_format, &body);
    try_vectors(the_pooling_model(false), &score_format, &body);
    try_vectors(the_pooling_model(true), &rerank_format, &body);
    try_lookup(messages_count_tokens, &body);
    try_lookup(lookup_tokenize, &body);
    try_lookup(lookup_detokenize, &body);
    return 0;
}
