/* How the front and each worker add speculation to a model's description. None of it can change a
 * reply, so none of it joins the fingerprint. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "kernels/arithmetic_settings.h"
#include "runtime/model/describe/speculation.h"

enum drafter_method {
    DRAFTER_NONE,
    DRAFTER_MTP,   /* The head that the model's own checkpoint has. */
    DRAFTER_MODEL, /* A smaller model with the same vocabulary. */
    DRAFTER_DFLASH,
};

/* It travels to the workers as it is. */
struct drafter_choice {
    uint32_t method;       /* An enum drafter_method. */
    uint32_t max_drafts;   /* The step limits'. It sizes recurrent states, even with no drafter. */
    uint32_t is_untrained; /* Only drafter_suit_weights sets it. The head gets dummy weights. */
    char folder[PATH_MAX]; /* Of a draft model, or of DFlash. */
};

struct drafter_offer {
    enum drafter_method method;
    uint32_t most_drafts;
};

struct model_description;

/* The model's own head, or DRAFTER_NONE if it has none that we can run. With dummy weights, its
 * config.json decides. */
struct drafter_offer drafter_offer_of_model(const struct model_description *description);
/* What a folder's config.json implies. Refuses, by name, the kinds of drafter that we lack. */
bool drafter_offer_of_folder(const char *folder, struct drafter_offer *offer, struct error *err);

/* Call it at most once, before anything is planned from the description or it is shared. It changes
 * page_groups, most_ranks and the stamp. A model with dummy weights gets a drafter with dummy
 * weights. After a failure the description is as it was. */
bool drafter_add(struct model_description *description, const struct drafter_choice *choice,
                 struct error *err);
/* Adapts a choice to other weights of its model. Trainers seldom save the head, so weights without
 * one get an untrained head, which keeps the plan of pages as it is. */
void drafter_suit_weights(struct drafter_choice *choice, const struct model_description *next);

/* Sets has_drafter and the drafter's two costs, from the bytes of weights that a pass reads. */
bool drafter_estimate_costs(const struct model_description *description,
                            const struct arithmetic_settings *arithmetic,
                            struct speculation *speculation, struct error *err);
