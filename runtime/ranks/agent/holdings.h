/* What this host brings to an epoch: its copies of the model and the adapters, its cards and its
 * threads. */
#pragma once

#include "runtime/model/contents.h"
#include "runtime/ranks/agent/agent.h"
#include "runtime/ranks/agent/own_adapters.h"
#include "runtime/ranks/placement/placement.h"
#include "runtime/ranks/wire/host_protocol.h"

/* Starts as zeros but for its options. */
struct holdings {
    const struct agent_options *options;
    struct drafter_choice own_drafter; /* From this host's settings. It may have no folder. */
    struct own_adapters adapters;
    struct card_survey survey;
    struct model_contents contents;

    /* Of the present epoch. */
    struct model_description *model;
    struct offer_message offer;
    struct drafter_choice stamped_drafter; /* The front's latest, which gives: */
    struct digest stamp;
};

void holdings_end_epoch(struct holdings *holdings);
void holdings_release(struct holdings *holdings); /* For good. */

/* Fills in holdings->offer. */
bool holdings_make_offer(struct holdings *holdings, const struct assignment_message *assignment,
                         struct error *err);
/* These replace whatever in a message is true of the front's host alone. `place` counts this host's
 * workers from 0. */
bool holdings_localize_setup(struct holdings *holdings, uint32_t place, struct setup_message *setup,
                             struct error *err);
void holdings_localize_adapter(const struct holdings *holdings, struct adapter_message *adapter);
