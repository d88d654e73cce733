/* How a model writes reasoning and tool calls, and what one request allows of them. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "config/config.h"
#include "runtime/text/template/chat_template.h"

enum tool_format {
    TOOL_FORMAT_HERMES,        /* <tool_call>{"name": "f", "arguments": {}}</tool_call> */
    TOOL_FORMAT_LLAMA3_JSON,   /* {"name": "f", "parameters": {}} */
    TOOL_FORMAT_MISTRAL_LIST,  /* [TOOL_CALLS][{"name": "f", "arguments": {}}] */
    TOOL_FORMAT_MISTRAL_NAMED, /* [TOOL_CALLS]f[ARGS]{} */
};

enum {
    REPLY_MAX_MARKER_TOKENS = 8
};

/* One for each model. */
struct reply_format {
    enum tool_format tools;
    bool tools_recognized; /* If not, `tools` is Hermes, which a grammar can still enforce. */
    bool thinks;           /* The template knows <think> blocks. */

    /* The format's markers that are special tokens. The parser must see their text, so a chat's
     * detokenizer keeps them even with skip_special_tokens. */
    int32_t marker_tokens[REPLY_MAX_MARKER_TOKENS];
    size_t marker_token_count;
};

/* `template_source` is the one for chats with tools. */
struct reply_format reply_format_detect(const char *template_source, enum config_tool_parser choice,
                                        const struct tokenizer *tokenizer);
const char *tool_format_name(enum tool_format format);
const char *tool_format_marker(enum tool_format format); /* The one that opens a call. */
bool tool_format_is_mistral(enum tool_format format);

enum tool_choice {
    TOOL_CHOICE_NONE, /* Also when there are no tools. */
    TOOL_CHOICE_AUTO,
    TOOL_CHOICE_REQUIRED,
    TOOL_CHOICE_NAMED,
};

/* One for each request. Start with {.format = ...}, call reply_rules_read_tools, and copy
 * `thinking` from the chat's prompt. */
struct reply_rules {
    struct reply_format format;
    enum chat_thinking thinking;
    enum tool_choice choice;
    bool parallel_calls;

    /* Borrowed from the request, and read only while its grammar is built. */
    const json_t *tools;
    const json_t *named_function;
};

/* Checks and reads the request's `tools` and `tool_choice`, each NULL if absent. */
bool reply_rules_read_tools(struct reply_rules *rules, const json_t *tools,
                            const json_t *tool_choice, bool parallel_calls, struct error *err);
/* The `function` of the tool at `index`. */
const json_t *reply_rules_function(const struct reply_rules *rules, size_t index);
