/* A history as the values that a template sees. */
#pragma once

#include "runtime/text/template/history/adapt.h"

/* None if there are no tools. */
struct value history_tools_value(const struct history *history, const json_t *tools);
struct value history_messages_value(const struct history *history);
