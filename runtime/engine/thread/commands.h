/* Carries out an administrator's commands, on the engine's thread. */
#pragma once

#include "runtime/engine/thread/state.h"

/* Whether the hold that the command asked for has taken effect. */
bool command_is_due(const struct engine_command *command, const struct batcher *batcher);
/* Blocks while workers start, but goes on tending the requests. */
struct command_report command_carry_out(struct driver *driver,
                                        const struct engine_command *command);
