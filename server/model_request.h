/* What the hub is asked for when the settings' model is to be served. */
#pragma once

#include "config/config.h"
#include "runtime/hub/hub.h"
#include "runtime/model/description.h"

static inline struct hub_request model_request(const struct config *config)
{
    return (struct hub_request){
        .model = config->model,
        .revision = config->revision,
        .without_weights = config->load_format == CONFIG_LOAD_DUMMY,
        .judge = model_description_judge,
    };
}
