/* Tells the operator what was chosen: devices, precision, memory and context length. */
#pragma once

#include "runtime/model/worker/crew.h"

void report_start(const struct crew *crew);
