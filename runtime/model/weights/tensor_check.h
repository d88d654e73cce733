/* Holds a checkpoint's tensors to what the model's settings ask for. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "runtime/model/checkpoint/checkpoint.h"
#include "runtime/model/weights/module.h"

/* Sets each piece's tensors. Refuses, by name, one that is missing or of another shape or type. */
bool module_find_tensors(struct module *module, const struct checkpoint *checkpoint,
                         struct error *err);
