/* Decides from its headers whether a request may reach its route. Nothing gets by it. */
#pragma once

#include "server/http/http.h"

/* The context of both is the service. */
extern const struct http_handler api_gate;
extern const struct http_handler metrics_gate; /* Health and metrics alone, without a key. */
