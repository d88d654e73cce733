/* How a server means to draft: what the settings ask for, as far as the model and the drafter's
 * files allow it. Whether that fits in memory is for planning.c. */
#pragma once

#include "config/config.h"
#include "runtime/hub/hub.h"
#include "runtime/model/description.h"
#include "runtime/model/drafter_choice.h"

struct drafting {
    struct drafter_choice choice;
    struct speculation speculation; /* Without what depends on the device. */
    bool is_optional;               /* Nobody asked for it, so it may cost no context. */
};

/* Fetches a drafter that the hub has, in the manner of `fetching`, whose names are not read. */
bool drafting_choose(const struct config *config, const struct model_description *model,
                     struct hub_request fetching, struct drafting *drafting, struct error *err);
/* The next best: n-grams without the model's head, or else nothing. */
struct drafting drafting_lessen(const struct drafting *drafting);

/* The model as its workers will see it. The caller frees it. */
struct model_description *drafting_describe(const struct drafter_choice *choice,
                                            const struct model_description *model,
                                            struct error *err);
/* Fills in what drafts cost on the device. `drafted` is from drafting_describe. */
bool drafting_estimate_costs(const struct model_description *drafted,
                             const struct arithmetic_settings *arithmetic,
                             struct speculation *speculation, struct error *err);
