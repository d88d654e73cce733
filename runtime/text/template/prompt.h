/* Renders a chat to text, as transformers' apply_chat_template does. */
#pragma once

#include <jansson.h>

#include "runtime/text/template/chat_template.h"
#include "runtime/text/template/jinja/jinja.h"
#include "runtime/text/template/history/messages.h"

struct prompt_text {
    struct text text;
    enum chat_thinking thinking;
};

struct message_style prompt_style_of(const struct jinja *jinja);

/* `named_tokens` has bos_token and its like. The text lives in `space`, which starts empty and
 * holds any failure. */
struct prompt_text prompt_render(struct workspace *space, const struct jinja *jinja,
                                 struct message_style style, const json_t *named_tokens,
                                 const struct chat *chat);
