/* Takes an administrator's command to every replica and makes one report of theirs. Either all of
 * them change or none does, and no request runs while they differ. For the caller's thread. */
#pragma once

#include "runtime/engine/fleet/fleet.h"

/* Each is one command to the replicas, and begins when all have reported on the one before. */
enum broadcast_stage {
    BROADCAST_IDLE,
    BROADCAST_HOLDING,
    BROADCAST_CHANGING,
    BROADCAST_REVERTING,
    BROADCAST_STOPPING, /* Some have no workers, so the others sleep too. */
    BROADCAST_RELEASING,
};

/* Starts as zeros but for the fleet. */
struct broadcast {
    struct fleet *fleet;
    enum broadcast_stage stage;
    struct engine_command command;
    struct error failure;
    uint64_t passed_on; /* The fleet's count when the hold was last given. */
    bool owes_report[MAX_REPLICAS];
    struct command_report reports[MAX_REPLICAS];
};

/* With the contracts of engine_give_command and engine_take_report. */
void broadcast_begin(struct broadcast *broadcast, const struct engine_command *command);
bool broadcast_advance(struct broadcast *broadcast, struct command_report *report);
