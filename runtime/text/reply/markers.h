/* How models spell the structure of a reply. */
#pragma once

#define THINK_OPEN "<think>"
#define THINK_CLOSE "</think>"
#define HERMES_OPEN "<tool_call>"
#define HERMES_CLOSE "</tool_call>"
#define LLAMA3_OPEN "<|python_tag|>"
#define MISTRAL_OPEN "[TOOL_CALLS]"
#define MISTRAL_ID "[CALL_ID]"
#define MISTRAL_ARGUMENTS "[ARGS]"

#define REPLY_SPACE " \t\r\n"

enum {
    MAX_FUNCTION_NAME_BYTES = 128
};
