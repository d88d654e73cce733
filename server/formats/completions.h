/* POST /v1/completions. */
#pragma once

#include "server/api/request/wire_format.h"

extern const struct wire_format completions_format;
