/* How one model writes reasoning and tool calls. */
#pragma once

#include "config/config.h"
#include "runtime/text/reply/formats/tool_format.h"
#include "runtime/text/reply/reading/reasoning.h"
#include "runtime/text/tokenizer/tokenizer.h"

enum {
    REPLY_MAX_MARKER_TOKENS = MAX_OTHER_MARKERS + 4,
};

struct reply_format {
    enum tool_format tools;
    bool tools_recognized; /* If not, `tools` is Hermes, which a grammar can still enforce. */
    enum reasoning_format reasoning;
    bool thinks; /* The model is known to use that reasoning's markers. */

    /* The format's markers that are special tokens. The parser must see their text, so a chat's
     * detokenizer keeps them even with skip_special_tokens. */
    int32_t marker_tokens[REPLY_MAX_MARKER_TOKENS];
    size_t marker_token_count;
    /* The added token for each of these markers, or NO_TOKEN. */
    int32_t other_marker_ids[MAX_OTHER_MARKERS];
    int32_t turn_end_id;
};

/* `template_source` is the one for chats with tools. `reasoning_parser` is a name of vLLM's, which
 * counts if the template shows no reasoning, or NULL. */
struct reply_format reply_format_detect(const char *template_source, enum config_tool_parser choice,
                                        const char *reasoning_parser,
                                        const struct tokenizer *tokenizer);
