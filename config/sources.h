/* The three places that settings come from. Each reader goes on after a fault, and its problem says
 * where that is. It returns false if it had to pass over text that may have held other settings. */
#pragma once

#include "config/settings.h"

/* The arguments after the subcommand's name. */
bool settings_read_flags(struct settings *settings, int count, char *const *arguments,
                         struct problems *problems);
void settings_read_environment(struct settings *settings, struct problems *problems);
/* The bytes of a YAML file, keyed by flag name. */
bool settings_read_yaml(struct settings *settings, const char *path, const char *bytes,
                        size_t length, struct problems *problems);
