/* A request for text or vectors, checked and tokenized: what every wire format is read into.
 *
 * Reading is a function of the model and the bytes alone. It can take long, so it belongs on a
 * helper thread. */
#pragma once

#include "base/scoped.h"
#include "runtime/engine/request/request_spec.h"
#include "server/api/fields.h"
#include "server/api/model/served_model.h"
#include "server/api/request/ignored_fields.h"
#include "server/api/request/prompt.h"
#include "server/api/request/wire_format.h"

struct generation_request {
    const struct wire_format *format;
    void *format_state;
    size_t format_bytes; /* What that holds of the body, for the limit on waiting requests. */
    struct prompt *prompts;
    size_t prompt_count;
    /* For every prompt alike. The caller adds the client and the scope, and a seed unless
     * `has_seed`. */
    struct request_spec spec;
    bool has_seed;
    /* The caller adds those in service, for the reply to name until it has a token. */
    uint64_t weights;
    bool has_neutral_defaults; /* Set first, by a format that ignores generation_config.json. */
    struct buffer salt;
    size_t most_prompt_tokens; /* A longer prompt is cut to this, unless it is 0. */
    bool cuts_prompt_end;
    struct buffer own_id; /* The client's name for it, if the format takes one. */
    bool ignores[IGNORED_FIELD_COUNT];

    bool stream;
    bool reply_has_prompt_tokens;
    bool reply_has_prompt_text; /* Of a chat, as its prompt's echo. */
    bool is_chat; /* Its text is divided into reasoning, content and calls, by the rules. */
    struct reply_rules reply_rules;
    bool hides_reasoning; /* Its text, its tokens and their log-probabilities. */

    /* What the specs point into. */
    struct logit_edit *logit_bias;
    struct token_list stop_tokens;
    struct token_list expected_tokens;
    struct stop_string *stop_strings;
    struct buffer stop_text;
    struct grammar *grammar;
    struct token_filter *filter;
    struct adapter *adapter;
};

struct generation_request *generation_request_parse(const struct served_model *model,
                                                    const struct wire_format *format,
                                                    const char *bytes, size_t length,
                                                    struct api_error *failure);
void generation_request_free(struct generation_request *request); /* Accepts NULL. */
DEFINE_SCOPED(generation_request)

/* Gives a request that has no seed one, made from 64 random bits. */
void generation_request_draw_seed(struct generation_request *request, uint64_t random);

/* What to ask of the engine for one prompt. The caller adds the owner. */
struct request_spec generation_request_spec(const struct generation_request *request, size_t index);

/* For readers. Takes the salt, the priority, and how to cut a long prompt. */
bool generation_request_read_handling(struct generation_request *request,
                                      const struct served_model *model,
                                      const struct fields *fields);
/* `name` is static, and says where the salt came from. */
bool generation_request_set_salt(struct generation_request *request, const char *name,
                                 const char *salt, size_t length, struct api_error *failure);
/* For readers. Makes room for the prompts, once `n` is known. */
bool generation_request_add_prompts(struct generation_request *request,
                                    const struct served_model *model, size_t count,
                                    struct api_error *failure);
/* For readers. Where to stop tokenizing a prompt that cannot fit. */
size_t generation_request_enough_tokens(const struct generation_request *request,
                                        const struct served_model *model);
/* For readers. Cuts a prompt as asked, and refuses one that is empty or fills the context. */
bool generation_request_fit_prompt(const struct generation_request *request,
                                   const struct served_model *model, struct prompt *prompt,
                                   const char *param, struct api_error *failure);
