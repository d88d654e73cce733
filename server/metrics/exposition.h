/* GET /metrics, in Prometheus's text format. */
#pragma once

#include "base/buffer.h"
#include "server/calls/service.h"

#define EXPOSITION_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

void exposition_write(const struct service *service, struct buffer *out);
