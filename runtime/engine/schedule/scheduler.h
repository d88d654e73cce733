/* Decides what each step computes: who is admitted, how prompts are cut into chunks, and who is
 * pre-empted when pages run out. It sees no socket, clock or device. */
#pragma once

#include "runtime/engine/schedule/open_steps.h"
#include "runtime/engine/schedule/speculator.h"

/* Its owner provides the first three, and closes the steps. The rest start as zeros. */
struct scheduler {
    struct roster *roster;
    struct speculator *speculator;
    struct open_steps open;
    uint32_t blocked_steps; /* In a row, whose newcomer lacked a slot or pages. */
    /* Until each has made progress or ended, sequences that recovery.h suspects run alone. Set it
     * when one arrives. While it is false there are none. */
    bool isolating_suspects;
    uint64_t preemptions;
};

/* Opens a step, or returns NULL if nothing can be done before the next event. A step with no parts
 * is there for the wipes that are due. */
struct scheduled_step *scheduler_open_step(struct scheduler *scheduler);

/* For new workers: forgets the open steps, pre-empts everyone and looks for suspects. */
void scheduler_reset(struct scheduler *scheduler);
