/* Carries out an administrator's commands, on the engine's thread. */
#pragma once

#include "runtime/engine/batcher/batcher.h"
#include "runtime/engine/fleet/engine_command.h"
#include "runtime/ranks/front/executor.h"

/* What a replacement of the weights has replaced. */
struct former_weights {
    bool had_workers;
    const struct model_description *description;
    uint64_t weights;
};

struct command_target {
    struct executor *executor;
    const struct executor_options *options;
    struct batcher *batcher;
    double step_timeout;
    /* What commands change. */
    bool has_workers;
    const struct model_description *description;
    uint64_t weights;
    struct former_weights former;
};

/* Whether the hold that the command asked for has taken effect. */
bool command_is_due(const struct engine_command *command, const struct batcher *batcher);
/* Blocks while workers start, and calls `options->keep_starting` meanwhile. */
struct command_report command_carry_out(const struct engine_command *command,
                                        struct command_target *target);
