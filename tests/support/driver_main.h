/* A driver lets Python tests call C: it answers each line of JSON on its standard input with one
 * on its standard output. It defines driver_answer and links the one main. */
#pragma once

#include "base/json.h"

/* NULL is sent as {"error": message, "code": number}. */
json_t *driver_answer(const json_t *request, struct error *err);
