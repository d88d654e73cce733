/* One value of an option, from text and back. For a list, that is one item. */
#pragma once

#include "config/option.h"

size_t value_size(const struct option_spec *option);
/* A text value keeps the pointer `text`. Errors say what was expected, but not where. */
bool value_parse(const struct option_spec *option, const char *text, void *value,
                 struct error *err);
bool value_parse_truth(const char *text, bool *truth, struct error *err);
/* As YAML that reads back to the same value, unless it is a secret. */
void value_write(struct buffer *out, const struct option_spec *option, const void *value);
/* Fills a command's struct. Allocates nothing. */
void values_set_defaults(const struct command *command, void *values);
