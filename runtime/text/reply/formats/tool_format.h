/* The formats of tool calls. row.h says what each consists of. */
#pragma once

enum tool_format {
    TOOL_FORMAT_HERMES,
    TOOL_FORMAT_LLAMA3_JSON,
    TOOL_FORMAT_MISTRAL_LIST,
    TOOL_FORMAT_MISTRAL_NAMED,
    TOOL_FORMAT_QWEN_XML,
    TOOL_FORMAT_GLM45,
    TOOL_FORMAT_GLM47,
    TOOL_FORMAT_GEMMA4,
    TOOL_FORMAT_HARMONY,
    TOOL_FORMAT_COUNT,
};

enum {
    MAX_OTHER_MARKERS = 7
};

const char *tool_format_name(enum tool_format format);
