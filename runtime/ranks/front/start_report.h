/* Tells the operator what was chosen: devices, precision, memory and context length. */
#pragma once

#include "runtime/ranks/front/crew.h"

void report_start(const struct crew *crew);
