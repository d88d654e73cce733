/* Reads the body of a POST /v1/responses. */
#pragma once

#include "server/api/request/wire_format.h"

request_reader responses_read_request;
