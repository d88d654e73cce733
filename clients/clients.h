/* The subcommands that know a server only through HTTP. */
#pragma once

#include "base/error.h"
#include "config/command_line.h"

bool bench_run(const struct bench_config *config, struct error *err);
bool chat_run(const struct chat_config *config, struct error *err);
