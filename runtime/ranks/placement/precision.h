/* The arithmetic that the settings ask for, as far as the model and the device allow it. */
#pragma once

#include "runtime/ranks/placement/placement.h"

/* For a placement that has its device. Also sets what is offloaded. */
bool precision_choose(const struct config *config, const struct model_description *description,
                      struct placement *placement, struct error *err);
