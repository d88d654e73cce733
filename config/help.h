/* The text of --help. */
#pragma once

#include "config/option.h"

void help_write_overview(struct buffer *out);
void help_write_command(struct buffer *out, const struct command *command);
/* As in "bulkhead serve MODEL [OPTION...]". */
void help_write_usage(struct buffer *out, const struct command *command);
