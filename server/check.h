/* The part of --check-config that needs the runtime. It uses no network and no device. */
#pragma once

#include "config/config.h"
#include "config/problems.h"

/* Judges --chat-template, --allowed-origins, and the family and format of a model that is here. */
void check_run(const struct config *config, struct problems *problems);
