/* The three places that settings come from. Each error says where the fault is. */
#pragma once

#include "config/settings.h"

/* The arguments after the subcommand's name. */
bool settings_read_flags(struct settings *settings, int count, char *const *arguments,
                         struct error *err);
bool settings_read_environment(struct settings *settings, struct error *err);
/* The bytes of a YAML file, keyed by flag name. */
bool settings_read_yaml(struct settings *settings, const char *path, const char *bytes,
                        size_t length, struct error *err);
