/* POST /v1/responses. */
#pragma once

#include "server/api/request/wire_format.h"

extern const struct wire_format responses_format;
