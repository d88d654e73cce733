/* A model's chat template: from the messages of a request to the tokens of a prompt. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/scoped.h"
#include "runtime/text/tokenizer/tokenizer.h"

struct chat_template; /* Never changes once loaded, so any thread may use it. */

/* `override` is --chat-template (a file, or the template itself), or NULL for the folder's own.
 * The tokenizer must outlive the result. ERROR_NOT_FOUND means just that the model has no
 * template; ERROR_UNSUPPORTED names a construct that we lack, and its line. */
struct chat_template *chat_template_load(const char *folder, const char *override,
                                         const struct tokenizer *tokenizer, struct error *err);
/* The same for an embedding model or a reranker. Its messages may have any roles, and reach the
 * template just as they are. Only their `content` counts as a client's text. */
struct chat_template *chat_template_load_verbatim(const char *folder, const char *override,
                                                  const struct tokenizer *tokenizer,
                                                  struct error *err);
void chat_template_free(struct chat_template *template); /* Accepts NULL. */
DEFINE_SCOPED(chat_template)

/* The Jinja text that chats with or without tools go through. Few models have two. */
const char *chat_template_source(const struct chat_template *template, bool with_tools);
/* Whether the template ignores tools, so that we describe them and ask for calls in Hermes' form.
 */
bool chat_template_ignores_tools(const struct chat_template *template);

/* The JSON is borrowed, just as the client sent it; absent fields are NULL. */
struct chat {
    const json_t *messages; /* Checked here. Errors name the place, as in messages[2].content. */
    const json_t *tools;
    const json_t *variables;         /* chat_template_kwargs */
    const json_t *reasoning_effort;  /* A string. `variables` outrank it. */
    const json_t *default_variables; /* The server's own, which both outrank. */
    bool add_generation_prompt;
    bool continue_final_message; /* Excludes add_generation_prompt. */
    bool add_special_tokens;
    size_t enough_tokens; /* As in encode_options. */
};

/* Where the end of a prompt leaves the model. */
enum chat_thinking {
    CHAT_THINKING_UNDECIDED, /* The reply may open a <think> block. */
    CHAT_THINKING_OPEN,      /* The reply starts inside one. */
    CHAT_THINKING_OVER,
};

struct chat_prompt {
    struct token_list tokens; /* Starts as {0}; the caller releases it. */
    enum chat_thinking thinking;
    struct buffer *text; /* Or NULL. What the template wrote is appended to it. */
};

/* No text from `chat` becomes a control token. Every failure but ERROR_MEMORY is the client's;
 * the template's raise_exception is ERROR_INVALID with its message. */
bool chat_template_apply(const struct chat_template *template, const struct chat *chat,
                         struct chat_prompt *prompt, struct error *err);
