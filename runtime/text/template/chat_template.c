#include "runtime/text/template/chat_template.h"

#include <string.h>

#include "base/buffer.h"
#include "runtime/text/template/history/adapt.h"
#include "runtime/text/template/probes.h"
#include "runtime/text/template/sources.h"

struct variant {
    struct jinja *jinja;
    struct prompt_style style;
    struct token_list guarded;
};

struct chat_template {
    const struct tokenizer *tokenizer;
    bool is_verbatim;
    struct variant usual;
    struct variant for_tools; /* Most often of the same source. */
};

static bool compile(struct chat_template *template, bool with_tools, const struct buffer *source,
                    struct error *err)
{
    struct variant *variant = with_tools ? &template->for_tools : &template->usual;
    variant->jinja = jinja_new(buffer_string(source), source->length, err);
    variant->style.jinja = variant->jinja;
    variant->style.named_tokens = tokenizer_named_tokens(template->tokenizer);
    variant->style.is_verbatim = template->is_verbatim;
    return variant->jinja &&
           (template->is_verbatim || probes_learn(&variant->style, with_tools, err));
}

static bool spells(const struct buffer *source, struct token_bytes token)
{
    return memmem(buffer_string(source), source->length, token.data, token.length) != NULL;
}

static bool is_hermes_tag(struct token_bytes token)
{
    return memmem(HERMES_TAGS, strlen(HERMES_TAGS), token.data, token.length) != NULL;
}

/* An assistant's message may hold the think tags, just as the model wrote them. */
static bool looks_like_structure(struct token_bytes token)
{
    struct text text = {.bytes = token.data, .length = (uint32_t)token.length};
    return (text_starts_with(text, TEXT("<")) || text_starts_with(text, TEXT("["))) &&
           !text_is(text, "<think>") && !text_is(text, "</think>");
}

/* Some models do not mark all of their structure as special: Qwen's <tool_response>, DeepSeek's
 * turns. The template shows which added tokens these are. */
static bool find_guarded(struct chat_template *template, const struct buffer *usual,
                         const struct buffer *for_tools, struct error *err)
{
    const struct tokenizer *tokenizer = template->tokenizer;
    for (int32_t id = 0; id < (int32_t)tokenizer_size(tokenizer); id++) {
        if (!tokenizer_is_added(tokenizer, id) || tokenizer_is_control(tokenizer, id))
            continue;
        struct token_bytes token = tokenizer_token_bytes(tokenizer, id);
        if (!looks_like_structure(token))
            continue;
        bool in_template = spells(usual, token) || spells(for_tools, token);
        bool in_our_text = chat_template_ignores_tools(template) && is_hermes_tag(token);
        if (in_template && !token_list_append(&template->usual.guarded, id, err))
            return false;
        if ((in_template || in_our_text) &&
            !token_list_append(&template->for_tools.guarded, id, err))
            return false;
    }
    return true;
}

static struct chat_template *load(const char *folder, const char *override, bool is_verbatim,
                                  const struct tokenizer *tokenizer, struct error *err)
{
    SCOPED(chat_template) *template = calloc(1, sizeof *template);
    if (!template) {
        error_out_of_memory(err);
        return NULL;
    }
    template->tokenizer = tokenizer;
    template->is_verbatim = is_verbatim;
    SCOPED_BUFFER usual = {0};
    SCOPED_BUFFER for_tools = {0};
    if (!template_sources_read(folder, override, &usual, &for_tools, err) ||
        !compile(template, false, &usual, err) ||
        !compile(template, true, for_tools.length > 0 ? &for_tools : &usual, err) ||
        !find_guarded(template, &usual, &for_tools, err))
        return NULL;
    return MOVE(template);
}

struct chat_template *chat_template_load(const char *folder, const char *override,
                                         const struct tokenizer *tokenizer, struct error *err)
{
    return load(folder, override, false, tokenizer, err);
}

struct chat_template *chat_template_load_verbatim(const char *folder, const char *override,
                                                  const struct tokenizer *tokenizer,
                                                  struct error *err)
{
    return load(folder, override, true, tokenizer, err);
}

void chat_template_free(struct chat_template *template)
{
    if (!template)
        return;
    jinja_free(template->usual.jinja);
    jinja_free(template->for_tools.jinja);
    token_list_release(&template->usual.guarded);
    token_list_release(&template->for_tools.guarded);
    free(template);
}

static const struct variant *choose(const struct chat_template *template, bool with_tools)
{
    return with_tools ? &template->for_tools : &template->usual;
}

const char *chat_template_source(const struct chat_template *template, bool with_tools)
{
    return jinja_source(choose(template, with_tools)->jinja);
}

bool chat_template_ignores_tools(const struct chat_template *template)
{
    return (template->for_tools.style.adaptations & ADAPT_TOOLS_AS_TEXT) != 0;
}

static bool encode(const struct chat_template *template, struct text text, const struct chat *chat,
                   struct token_list *tokens, struct error *err)
{
    SCOPED_MEMORY struct text_range *ranges = NULL;
    size_t count = 0;
    size_t capacity = 0;
    for (size_t start = 0, end; start < text.length; start = end) {
        end = text_origin_end(text, start);
        if (!text_is_from_client(text, start))
            continue;
        if (!ARRAY_RESERVE(ranges, capacity, count + 1))
            return error_out_of_memory(err);
        ranges[count++] = (struct text_range){start, end};
    }
    const struct token_list *guarded = &choose(template, json_array_size(chat->tools) > 0)->guarded;
    const struct encode_options options = {
        .add_special_tokens = chat->add_special_tokens,
        .enough_tokens = chat->enough_tokens,
        .client_ranges = ranges,
        .client_range_count = count,
        .guarded_ids = guarded->ids,
        .guarded_count = guarded->count,
    };
    return tokenizer_encode(template->tokenizer, text.bytes, text.length, &options, tokens, err);
}

bool chat_template_apply(const struct chat_template *template, const struct chat *chat,
                         struct chat_prompt *prompt, struct error *err)
{
    const struct variant *variant = choose(template, json_array_size(chat->tools) > 0);
    SCOPED_WORKSPACE space = {0};
    struct prompt_text rendered = prompt_render(&space, &variant->style, chat);
    prompt->thinking = rendered.thinking;
    if (!workspace_check(&space, err) ||
        !encode(template, rendered.text, chat, &prompt->tokens, err))
        return false;
    if (!prompt->text)
        return true;
    buffer_append(prompt->text, rendered.text.bytes, rendered.text.length);
    return buffer_check(prompt->text, err);
}
