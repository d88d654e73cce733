#include "clients/bench/target.h"

#include <string.h>

#include "base/arithmetic.h"
#include "base/rng.h"

enum {
    LARGEST_SAFE_VOCABULARY = 32000, /* Llama 2's, the smallest in wide use. */
    SMALLEST_VOCABULARY = 30,
    WARM_UP_TOKENS = 8,
};

static const uint64_t warm_up_purpose = UINT64_MAX;

/* After a space, each is one token of any common vocabulary. */
static const char *const words[] = {
    "the",   "of",    "and",   "to",    "in",    "is",    "that", "for",   "it",    "as",    "with",
    "was",   "on",    "be",    "by",    "at",    "this",  "have", "from",  "or",    "one",   "had",
    "not",   "but",   "what",  "all",   "were",  "when",  "we",   "there", "can",   "an",    "your",
    "which", "their", "said",  "if",    "do",    "will",  "each", "about", "how",   "up",    "out",
    "them",  "then",  "she",   "many",  "some",  "so",    "time", "would", "other", "into",  "has",
    "more",  "two",   "water", "house", "world", "light", "day",  "place", "work",  "small", "long",
};

uint64_t target_seed(const struct target *target, uint64_t purpose, uint64_t index)
{
    return rng_mix(rng_mix(rng_mix((uint64_t)target->config->seed) + purpose) + index);
}

bool request_add(json_t *request, json_t *fields)
{
    return json_object_update_new(request, fields) == 0;
}

static json_t *text_prompt(struct rng *rng, uint32_t length)
{
    SCOPED_BUFFER text = {0};
    for (uint32_t i = 0; i < length; i++)
        buffer_printf(&text, "%s%s", i > 0 ? " " : "", words[rng_below(rng, COUNT_OF(words))]);
    return text.failed ? NULL : json_string(text.data);
}

/* The lowest ids are often control tokens and single bytes. */
static json_t *id_prompt(struct rng *rng, uint32_t length, uint32_t vocabulary)
{
    SCOPED_JSON *ids = json_array();
    uint32_t lowest = vocabulary / 10;
    for (uint32_t i = 0; i < length; i++) {
        if (json_array_append_new(ids, json_integer(lowest + rng_below(rng, vocabulary - lowest))))
            return NULL;
    }
    return MOVE(ids);
}

json_t *target_request(const struct target *target, uint64_t seed, uint32_t prompt_tokens,
                       uint32_t output_tokens)
{
    struct rng rng = {seed};
    json_t *prompt = target->vocabulary ? id_prompt(&rng, prompt_tokens, target->vocabulary)
                                        : text_prompt(&rng, prompt_tokens);
    if (target->config->route == BENCH_ROUTE_CHAT)
        return json_pack("{s:[{s:s, s:o}], s:i}", "messages", "role", "user", "content", prompt,
                         "max_tokens", output_tokens);
    return json_pack("{s:o, s:i}", "prompt", prompt, "max_tokens", output_tokens);
}

json_t *target_request_body(const struct target *target, json_t *request, bool streamed,
                            const char *salt)
{
    SCOPED_JSON *body = json_copy(request);
    if (!request_add(body, json_pack("{s:s, s:b, s:s*}", "model", client_model(target->client),
                                     "stream", streamed, "cache_salt", salt)))
        return NULL;
    if (streamed && !request_add(body, json_pack("{s:{s:b, s:b}}", "stream_options",
                                                 "include_usage", 1, "continuous_usage_stats", 1)))
        return NULL;

    const char *name;
    json_t *value;
    json_object_foreach (target->extra_body, name, value) {
        if (json_is_null(value))
            json_object_del(body, name);
        else if (json_object_set(body, name, value) != 0)
            return NULL;
    }
    return MOVE(body);
}

static bool read_extra_body(struct target *target, struct error *err)
{
    const char *text = target->config->extra_body ? target->config->extra_body : "{}";
    target->extra_body = json_parse(text, strlen(text), err);
    if (!target->extra_body)
        return error_prefix(err, "--extra-body");
    return json_is_object(target->extra_body) ||
           error_set(err, ERROR_INVALID, "--extra-body is %s, not an object",
                     json_type_name(target->extra_body));
}

static bool try_token(const struct target *target, uint32_t id, struct error *err)
{
    SCOPED_JSON *body = json_pack("{s:s, s:[i], s:i}", "model", client_model(target->client),
                                  "prompt", id, "max_tokens", 1);
    if (!body)
        return error_out_of_memory(err);
    SCOPED_JSON *reply = client_call(target->client, target->route, body, err);
    return reply != NULL;
}

static bool find_vocabulary(struct target *target, struct error *err)
{
    const struct bench_config *config = target->config;
    if (config->route == BENCH_ROUTE_CHAT || config->prompt_format == PROMPT_FORMAT_TEXT ||
        config->compare_file)
        return true;
    target->vocabulary = config->vocabulary;
    for (uint32_t bound = LARGEST_SAFE_VOCABULARY;
         target->vocabulary == CONFIG_AUTO && bound >= SMALLEST_VOCABULARY; bound /= 2) {
        if (try_token(target, bound - 1, err))
            target->vocabulary = bound;
        else if (err->code != ERROR_UNSUPPORTED && err->code != ERROR_INVALID)
            return false;
    }
    return target->vocabulary > 0 || config->prompt_format == PROMPT_FORMAT_AUTO;
}

static bool ignore_event(void *context, const char *data, size_t length, struct error *err)
{
    (void)context;
    (void)data;
    (void)length;
    (void)err;
    return true;
}

static void note_failure(void *context, const struct error *failure)
{
    if (failure)
        *(struct error *)context = *failure;
}

bool target_warm_up(const struct target *target, struct error *err)
{
    static const struct call_handlers handlers = {ignore_event, note_failure};
    const struct bench_config *config = target->config;
    *err = (struct error){0};
    for (uint32_t i = 0; i < config->warm_up; i++) {
        SCOPED_JSON *request =
            target_request(target, target_seed(target, warm_up_purpose, i),
                           MIN(config->prompt_tokens, WARM_UP_TOKENS), WARM_UP_TOKENS);
        SCOPED_JSON *body = target_request_body(target, request, true, NULL);
        if (!body)
            return error_out_of_memory(err);
        if (!client_start(target->client, target->route, body, &handlers, err, err))
            return false;
    }
    while (client_open_calls(target->client) > 0) {
        if (!client_wait(target->client, 1, err))
            return false;
    }
    return err->code == ERROR_NONE;
}

bool target_open(struct target *target, const struct bench_config *config, struct error *err)
{
    target->config = config;
    target->route = config->route == BENCH_ROUTE_CHAT ? "/chat/completions" : "/completions";
    if (!read_extra_body(target, err))
        return false;
    target->client = client_connect(&config->endpoint, config->timeout, err);
    return target->client && find_vocabulary(target, err) && target_warm_up(target, err);
}

void target_release(struct target *target)
{
    client_free(target->client);
    json_decref(target->extra_body);
}

struct count_list bench_concurrencies(const struct bench_config *config)
{
    static uint32_t usual = 8;
    return config->concurrency.count > 0 ? config->concurrency : (struct count_list){&usual, 1};
}
